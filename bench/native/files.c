// The calls that bench/wide/files.py times. Each makes or saves the one tensor that is held here.
#include <sinter/sinter.h>

static sn_tensor held;

void files_drop(void) {
    sn_free(&held);
    held = (sn_tensor){0};
}

sn_status files_load(const char *path) {
    files_drop();
    held = sn_load(path, SN_CPU);
    return sn_check(held);
}

sn_status files_assemble(int64_t size, int64_t count, const int32_t *rows, const int32_t *columns,
                         const double *values) {
    files_drop();
    held = sn_csr_from_triplets(values, SN_CPU, SN_F64, size, size, count, rows, columns);
    return sn_check(held);
}

sn_status files_save_npy(const char *path) {
    return sn_save_npy(path, held);
}

sn_status files_save_mtx(const char *path) {
    return sn_save_mtx(path, held);
}

sn_status files_save_kaldi(const char *path, bool as_text) {
    return sn_save_kaldi(path, held, as_text ? SN_KALDI_TEXT : SN_KALDI_BINARY);
}
