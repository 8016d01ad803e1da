#include "cuda/fault.h"

#include <inttypes.h>
#include <pthread.h>

// As sn_fault in device/ops.cuh.
typedef struct record {
    int64_t index;
    int64_t size; // negative while nothing is wrong
} record;

enum { RECORDS_A_PAGE = 255 };

typedef struct page {
    record records[RECORDS_A_PAGE];
    struct page *earlier; // keeps full pages reachable, for a leak checker
} page;

// Records are never freed or reused: a graph that the caller captured may write one after its thread has gone.
static pthread_mutex_t page_lock = PTHREAD_MUTEX_INITIALIZER;
static page *latest;
static int page_used = RECORDS_A_PAGE;
static _Thread_local volatile record *mine;

static sn_status take_record(void) {
    if (page_used == RECORDS_A_PAGE) {
        void *memory;
        CUstreamCaptureMode mode = sn_driver_begin_setup();
        CUresult result =
            sn_cu.cuMemHostAlloc(&memory, sizeof(page), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
        sn_driver_end_setup(mode);
        SN_TRY(sn_driver_check(result, "allocating pinned memory"));
        ((page *)memory)->earlier = latest;
        latest = memory;
        page_used = 0;
    }
    mine = &latest->records[page_used++];
    mine->size = -1;
    return SN_OK;
}

sn_status sn_fault_address(CUdeviceptr *address) {
    if (!mine) {
        pthread_mutex_lock(&page_lock);
        sn_status status = take_record();
        pthread_mutex_unlock(&page_lock);
        SN_TRY(status);
    }
    *address = (CUdeviceptr)(uintptr_t)mine;
    return SN_OK;
}

sn_status sn_fault_report(void) {
    if (!mine || mine->size < 0) return SN_OK;
    int64_t index = mine->index, size = mine->size;
    mine->size = -1;
    return sn_fail(SN_ERR_INDEX, NULL,
                   "in an earlier GPU statement, the index %" PRId64 " was out of range for an axis of size %" PRId64,
                   index, size);
}
