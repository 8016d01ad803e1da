#include "cuda/compiler.h"

#include <cuda.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdlib.h>

#include "cuda/symbols.h"

#define FUNCTIONS(X) \
    X(nvrtcCompileProgram) \
    X(nvrtcCreateProgram) \
    X(nvrtcDestroyProgram) \
    X(nvrtcGetCUBIN) \
    X(nvrtcGetCUBINSize) \
    X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLog) \
    X(nvrtcGetProgramLogSize) \
    X(nvrtcVersion)

static struct { FUNCTIONS(SN_SYMBOL_MEMBER) } nvrtc;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool loaded;
static int major, minor;
static char problem[SN_PROBLEM_BYTES];

// Only the planner contracts, so that a value has the same bits in every kernel.
static const char *const fixed_options[] = {
    "--std=c++17",        "--fmad=false",
    "--minimal",          "--device-as-default-execution-space",
    "--disable-warnings", "--modify-stack-limit=false",
};
enum { FIXED_COUNT = sizeof fixed_options / sizeof *fixed_options };

static void load_nvrtc(void) {
    static const char *const names[] = {FUNCTIONS(SN_SYMBOL_NAME) NULL};
    char soname[32];
    snprintf(soname, sizeof soname, "libnvrtc.so.%d", SN_TOOLKIT_MAJOR);
    loaded = sn_load_symbols(soname, names, &nvrtc, problem);
    if (loaded) nvrtc.nvrtcVersion(&major, &minor);
}

// Loading NVRTC takes longer than reading a kernel from disk, so the version is that of the build's toolkit.
void sn_compiler_identify(sn_text *key, const char *architecture) {
    sn_text_add(key, "CUDA %d %s", CUDA_VERSION, architecture);
    for (int i = 0; i < FIXED_COUNT; i++) sn_text_add(key, " %s", fixed_options[i]);
    sn_text_add(key, "\n");
}

static sn_status fail(nvrtcResult result) {
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) return sn_fail(SN_ERR_MEMORY, NULL, "NVRTC ran out of host memory");
    return sn_fail(SN_ERR_BACKEND, NULL, "NVRTC failed: %s", nvrtc.nvrtcGetErrorString(result));
}

static sn_status fail_with_log(nvrtcProgram program, nvrtcResult result) {
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) return fail(result);
    size_t bytes = 0;
    nvrtc.nvrtcGetProgramLogSize(program, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (!log) return sn_fail_memory();
    nvrtc.nvrtcGetProgramLog(program, log);
    sn_error_set(NULL, "NVRTC rejected a kernel (%s):\n%s", nvrtc.nvrtcGetErrorString(result), log);
    free(log);
    return SN_ERR_COMPILE;
}

static sn_status compile_program(nvrtcProgram program, const char *architecture, sn_text *cubin) {
    char target[64];
    snprintf(target, sizeof target, "--gpu-architecture=%s", architecture);
    const char *options[FIXED_COUNT + 2] = {target};
    int count = 1;
    for (int i = 0; i < FIXED_COUNT; i++) options[count++] = fixed_options[i];
    // NVRTC's own cache would keep a second copy, and start the driver.
    if (major > 12 || minor >= 9) options[count++] = "--no-cache";

    size_t bytes = 0;
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, count, options);
    if (result == NVRTC_SUCCESS) result = nvrtc.nvrtcGetCUBINSize(program, &bytes);
    if (result != NVRTC_SUCCESS) return fail_with_log(program, result);
    char *image = malloc(bytes);
    if (!image) return sn_fail_memory();
    result = nvrtc.nvrtcGetCUBIN(program, image);
    if (result == NVRTC_SUCCESS) sn_text_add_bytes(cubin, image, bytes);
    free(image);
    return result == NVRTC_SUCCESS ? sn_text_status(cubin) : fail(result);
}

sn_status sn_compile(const char *source, const char *architecture, sn_text *cubin) {
    pthread_once(&once, load_nvrtc);
    if (!loaded) return sn_fail(SN_ERR_BACKEND, NULL, "NVRTC cannot be loaded: %s", problem);
    nvrtcProgram program;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result != NVRTC_SUCCESS) return fail(result);
    sn_status status = compile_program(program, architecture, cubin);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}

void sn_compiler_print_info(FILE *out) {
    pthread_once(&once, load_nvrtc);
    if (loaded)
        fprintf(out, "nvrtc: %d.%d\n", major, minor);
    else
        fprintf(out, "nvrtc: not available: %s\n", problem);
}
