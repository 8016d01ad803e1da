// Fuzzes the .npy reader.
#include "fuzz.h"

static sn_tensor load(const char *path) {
    return sn_load_npy(path, SN_CPU);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_loader(load, data, size);
    return 0;
}
