#include "base/ranges.h"

#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain; // NULL without a profiler

bool sn_ranges_open(void) {
    domain = nvtxDomainCreateA("sinter");
    return domain;
}

void sn_range_push(const char *name) {
    nvtxEventAttributes_t range = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = name,
    };
    if (domain) nvtxDomainRangePushEx(domain, &range);
}

void sn_range_pop(void) {
    if (domain) nvtxDomainRangePop(domain);
}
