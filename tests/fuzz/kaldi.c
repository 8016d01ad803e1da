// Fuzzes the Kaldi readers, binary and text. The input's length chooses the dtype and the object to ask for.
#include "fuzz.h"

static int dtype;
static sn_kaldi_object object;

static sn_tensor load(const char *path) {
    return sn_load_kaldi(path, SN_CPU, dtype, object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    dtype = (int[]){SN_AS_STORED, SN_F32, SN_F64}[size % 3];
    object = SN_KALDI_ANY;
    check_loader(load, data, size);
    object = (sn_kaldi_object)(SN_KALDI_VECTOR + size / 3 % 4);
    check_loader(load, data, size);
    return 0;
}
