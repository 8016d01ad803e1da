// Wrappers of the C library's functions. meson.build lists them for the linker.
#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#include "faults/injection.h"

static bool lacks_memory(const char *call) {
    bool fails = should_fail(FAULT_HOST, call);
    if (fails) errno = ENOMEM;
    return fails;
}

static bool lacks_space(const char *call) {
    bool fails = should_fail(FAULT_DISK, call);
    if (fails) errno = ENOSPC;
    return fails;
}

static void *listed(void *given, const char *call) {
    ledger_add(given, call);
    return given;
}

// A call that gives a pointer, or NULL.
#define GIVE(name, ...) (lacks_memory(#name) ? NULL : listed(real_##name(__VA_ARGS__), #name))

WRAPPER(void *, malloc, size_t bytes) {
    return GIVE(malloc, bytes);
}

WRAPPER(void *, calloc, size_t count, size_t size) {
    return GIVE(calloc, count, size);
}

WRAPPER(void *, aligned_alloc, size_t alignment, size_t bytes) {
    return GIVE(aligned_alloc, alignment, bytes);
}

WRAPPER(char *, strdup, const char *text) {
    return GIVE(strdup, text);
}

WRAPPER(void *, realloc, void *old, size_t bytes) {
    if (lacks_memory("realloc")) return NULL;
    ledger_remove(old);
    return listed(real_realloc(old, bytes), "realloc");
}

WRAPPER(void *, reallocarray, void *old, size_t count, size_t size) {
    if (lacks_memory("reallocarray")) return NULL;
    ledger_remove(old);
    return listed(real_reallocarray(old, count, size), "reallocarray");
}

WRAPPER(void, free, void *memory) {
    ledger_remove(memory);
    real_free(memory);
}

// Mappings are given back in parts, so sn_held_bytes accounts for them instead of the ledger.
WRAPPER(void *, mmap64, void *address, size_t bytes, int protection, int flags, int file, int64_t offset) {
    return lacks_memory("mmap") ? MAP_FAILED : real_mmap64(address, bytes, protection, flags, file, offset);
}

WRAPPER(void *, tsearch, const void *key, void **root, int (*compare)(const void *, const void *)) {
    return lacks_memory("tsearch") ? NULL : real_tsearch(key, root, compare);
}

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *data) {
    return lacks_memory("pthread_create") ? EAGAIN : real_pthread_create(thread, attributes, body, data);
}

WRAPPER(locale_t, newlocale, int categories, const char *name, locale_t base) {
    return lacks_memory("newlocale") ? NULL : real_newlocale(categories, name, base);
}

WRAPPER(FILE *, open_memstream, char **text, size_t *length) {
    return GIVE(open_memstream, text, length);
}

WRAPPER(FILE *, fopen64, const char *path, const char *mode) {
    return GIVE(fopen64, path, mode);
}

WRAPPER(FILE *, fdopen, int file, const char *mode) {
    return GIVE(fdopen, file, mode);
}

WRAPPER(int, fclose, FILE *stream) {
    ledger_remove(stream);
    return real_fclose(stream);
}

WRAPPER(DIR *, fdopendir, int file) {
    return GIVE(fdopendir, file);
}

WRAPPER(int, closedir, DIR *folder) {
    ledger_remove(folder);
    return real_closedir(folder);
}

WRAPPER(int, mkdir, const char *path, mode_t mode) {
    return lacks_space("mkdir") ? -1 : real_mkdir(path, mode);
}

WRAPPER(ssize_t, write, int file, const void *data, size_t bytes) {
    return lacks_space("write") ? -1 : real_write(file, data, bytes);
}

WRAPPER(int, fsync, int file) {
    return lacks_space("fsync") ? -1 : real_fsync(file);
}

WRAPPER(int, rename, const char *from, const char *to) {
    return lacks_space("rename") ? -1 : real_rename(from, to);
}

WRAPPER(int, renameat, int from_folder, const char *from, int to_folder, const char *to) {
    return lacks_space("renameat") ? -1 : real_renameat(from_folder, from, to_folder, to);
}
