// A profiler, as far as NVTX can tell. It adds each range to the file that SINTER_LOG names.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *out;

static nvtxDomainHandle_t create_domain(const char *name) {
    return (nvtxDomainHandle_t)name;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range) {
    fprintf(out, "push %s %s\n", (const char *)domain, range->message.ascii);
    return fflush(out);
}

static int pop(nvtxDomainHandle_t domain) {
    fprintf(out, "pop %s\n", (const char *)domain);
    return fflush(out);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    const char *path = getenv("SINTER_LOG");
    NvtxFunctionTable functions;
    unsigned count;
    out = path ? fopen(path, "a") : NULL;
    if (!out || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &functions, &count)) return 0;
    *functions[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *functions[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *functions[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
