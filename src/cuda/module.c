#include "cuda/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/counters.h"
#include "base/hash.h"
#include "base/locks.h"
#include "cuda/compiler.h"
#include "cuda/disk_cache.h"

enum { MAX_IDLE = 512, BUILD_LOCKS = 32 };

struct sn_module {
    sn_text key; // the compiler's identity, then the source
    uint64_t hash;
    sn_device device;
    CUmodule handle; // NULL where the device is not there
    int references;
    _Atomic bool pinned;
    sn_module *next;
};

// Searched only when a plan is made, so a list will do. The most recently acquired comes first.
static sn_module *modules;
// Threads that want the same source take the same lock, so that only one compiles it. A fork does not wait for these.
static pthread_mutex_t build_locks[BUILD_LOCKS];

static void reset_build_locks(void) {
    for (int i = 0; i < BUILD_LOCKS; i++) pthread_mutex_init(&build_locks[i], NULL);
}

__attribute__((constructor)) static void set_up(void) {
    reset_build_locks();
    pthread_atfork(NULL, NULL, reset_build_locks);
}

// Runs `action` with the module's context current.
static sn_status in_context(const sn_module *module, CUresult (*action)(void *), void *data, const char *what) {
    const sn_gpu *gpu;
    bool pushed;
    SN_TRY(sn_gpu_open(module->device, &gpu));
    SN_TRY(sn_gpu_push(gpu, &pushed));
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    CUresult result = action(data);
    sn_driver_end_setup(mode);
    sn_gpu_pop(pushed);
    return sn_driver_check(result, what);
}

typedef struct loading {
    CUmodule *handle;
    const sn_text *cubin;
} loading;

static CUresult load_image(void *data) {
    const loading *job = data;
    return sn_cu.cuModuleLoadData(job->handle, job->cubin->chars);
}

static sn_status load(sn_module *module, const sn_text *cubin) {
    if (!sn_gpu_traits_of(module->device).present) return SN_OK;
    CUmodule handle;
    SN_TRY(in_context(module, load_image, &(loading){&handle, cubin}, "loading a kernel"));
    module->handle = handle;
    return SN_OK;
}

// The driver lets launches that are still queued finish first.
static CUresult unload(void *handle) {
    return sn_cu.cuModuleUnload(handle);
}

static void destroy(sn_module *module) {
    if (module->handle && sn_cuda_count() > 0) in_context(module, unload, module->handle, "unloading a kernel");
    sn_text_free(&module->key);
    free(module);
}

static sn_status build(sn_module *module, const char *source, const char *architecture) {
    sn_text cubin = {0};
    sn_status status = sn_disk_cache_read(&module->key, &cubin) ? load(module, &cubin) : SN_ERR_IO;
    sn_text_free(&cubin);
    sn_counted.disk_hits += status == SN_OK;
    // Compiling again replaces an entry that the driver rejects, but is no cure for a lack of memory.
    if (status == SN_OK || status == SN_ERR_MEMORY) return status;
    status = sn_compile(source, architecture, &cubin);
    if (status == SN_OK) {
        sn_counted.compiles++;
        sn_disk_cache_write(&module->key, &cubin);
        status = load(module, &cubin);
    }
    sn_text_free(&cubin);
    return status;
}

static bool same_module(const sn_module *a, const sn_module *b) {
    return a->hash == b->hash && a->device == b->device && strcmp(a->key.chars, b->key.chars) == 0;
}

static sn_module *take_cached(const sn_module *wanted) {
    sn_lock(SN_LOCK_MODULES);
    sn_module **link = &modules;
    while (*link && !same_module(*link, wanted)) link = &(*link)->next;
    sn_module *found = *link;
    if (found) {
        *link = found->next;
        found->next = modules;
        found->references++;
        modules = found;
    }
    sn_unlock(SN_LOCK_MODULES);
    return found;
}

void sn_module_drop_idle(int kept) {
    sn_module *dropped = NULL;
    int idle = 0;
    sn_lock(SN_LOCK_MODULES);
    for (sn_module **link = &modules; *link;) {
        sn_module *old = *link;
        if (old->references == 0 && !old->pinned && ++idle > kept) {
            *link = old->next;
            old->next = dropped;
            dropped = old;
        } else {
            link = &old->next;
        }
    }
    sn_unlock(SN_LOCK_MODULES);
    while (dropped) {
        sn_module *next = dropped->next;
        destroy(dropped);
        dropped = next;
    }
}

static void insert(sn_module *module) {
    sn_lock(SN_LOCK_MODULES);
    module->next = modules;
    modules = module;
    sn_unlock(SN_LOCK_MODULES);
    sn_module_drop_idle(MAX_IDLE);
}

sn_status sn_module_acquire(const sn_text *source, sn_device device, bool specific, sn_module **module) {
    char architecture[16];
    snprintf(architecture, sizeof architecture, "sm_%d%s", sn_gpu_traits_of(device).capability, specific ? "a" : "");
    *module = NULL;
    sn_module *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return sn_fail_memory();
    fresh->device = device;
    fresh->references = 1;
    sn_compiler_identify(&fresh->key, architecture);
    sn_text_add_text(&fresh->key, source);

    sn_status status = sn_text_status(&fresh->key);
    if (status == SN_OK) {
        fresh->hash = sn_hash_bytes(0, fresh->key.chars, fresh->key.length);
        pthread_mutex_t *lock = &build_locks[fresh->hash % BUILD_LOCKS];
        pthread_mutex_lock(lock);
        *module = take_cached(fresh);
        if (!*module) status = build(fresh, source->chars, architecture);
        if (!*module && status == SN_OK) {
            insert(fresh);
            *module = fresh;
        }
        pthread_mutex_unlock(lock);
    }
    if (*module != fresh) destroy(fresh);
    return status;
}

void sn_module_release(sn_module *module) {
    if (!module) return;
    sn_lock(SN_LOCK_MODULES);
    module->references--;
    sn_unlock(SN_LOCK_MODULES);
}

void sn_module_pin(sn_module *module) {
    module->pinned = true;
}

typedef struct lookup {
    CUmodule handle;
    const char *name;
    unsigned shared_bytes;
    CUfunction *function;
} lookup;

static CUresult find_function(void *data) {
    const lookup *job = data;
    CUresult result = sn_cu.cuModuleGetFunction(job->function, job->handle, job->name);
    if (result != CUDA_SUCCESS || job->shared_bytes == 0) return result;
    return sn_cu.cuFuncSetAttribute(*job->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    (int)job->shared_bytes);
}

sn_status sn_module_function(const sn_module *module, const char *name, unsigned shared_bytes, CUfunction *function) {
    *function = NULL;
    if (!module->handle) return SN_OK;
    return in_context(module, find_function, &(lookup){module->handle, name, shared_bytes, function},
                      "finding a kernel");
}
