// Fuzzes the Matrix Market reader. The input's length chooses the dtype to ask for.
#include <string.h>

#include "fuzz.h"

static int dtype;

static sn_tensor load(const char *path) {
    return sn_load_mtx(path, SN_CPU, dtype);
}

// The inputs are far shorter than the reader's window, so blanks at the end of a line in their middle make one long
// enough to be shared among threads and refilled. That must change nothing.
static void check_padded(const uint8_t *data, size_t size) {
    enum { WINDOW = 1 << 18 };
    const uint8_t *line_end = memchr(data + size / 2, '\n', size - size / 2);
    if (!line_end || line_end[-1] == '\r') return;
    size_t before = (size_t)(line_end - data), blanks = WINDOW - size * 3 / 4 % WINDOW;
    uint8_t *padded = malloc(size + blanks);
    memset(mempcpy(padded, data, before), ' ', blanks);
    memcpy(padded + before + blanks, line_end, size - before);
    check_equivalent(load, data, size, padded, size + blanks);
    free(padded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sn_set_threads(2);
    dtype = (int[]){SN_AS_STORED, SN_F32, SN_F64}[size % 3];
    check_loader(load, data, size);
    if (size % 256 == 127) check_padded(data, size);
    return 0;
}
