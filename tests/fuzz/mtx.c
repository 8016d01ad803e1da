// Fuzzes the Matrix Market reader. The input's length chooses the dtype to ask for.
#include "fuzz.h"

static int dtype;

static sn_tensor load(const char *path) {
    return sn_load_mtx(path, SN_CPU, dtype);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    dtype = (int[]){SN_AS_STORED, SN_F32, SN_F64}[size % 3];
    check_loader(load, data, size);
    return 0;
}
