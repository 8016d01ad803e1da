// Choosing the reader for a file by its first bytes.
#include <strings.h>

#include "base/error.h"
#include "io/input.h"
#include "io/scanner.h"

enum { NPY_FIRST_BYTE = 0x93, KALDI_FIRST_BYTE = 0 };

static int first_byte(FILE *file) {
    return ungetc(getc(file), file);
}

typedef sn_status text_reader(sn_scanner *text, const sn_request *request, sn_tensor *stored);

static sn_status read_text(FILE *file, text_reader *read, const sn_request *request, sn_tensor *stored) {
    sn_scanner text;
    SN_TRY(sn_scan_start(&text, file));
    sn_status status = read(&text, request, stored);
    sn_scan_stop(&text);
    return status;
}

static sn_status read_any_text(sn_scanner *text, const sn_request *request, sn_tensor *stored) {
    sn_scan_to_content(text, false);
    if (*text->at == '%') return sn_mtx_read_text(text, request, stored);
    if (*text->at == '[' || strncasecmp(text->at, "FP", 2) == 0 || strncasecmp(text->at, "DP", 2) == 0)
        return sn_kaldi_read_text(text, request, stored);
    return sn_scan_expected(text, "the start of a .npy file, a %%MatrixMarket line or a single Kaldi object");
}

static sn_status read_mtx(FILE *file, const sn_request *request, sn_tensor *stored) {
    return read_text(file, sn_mtx_read_text, request, stored);
}

static sn_status read_kaldi(FILE *file, const sn_request *request, sn_tensor *stored) {
    if ((unsigned)request->object > SN_KALDI_TRIANGULAR)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%d is not a kind of Kaldi object", (int)request->object);
    if (first_byte(file) == KALDI_FIRST_BYTE) return sn_kaldi_read_binary(file, request, stored);
    return read_text(file, sn_kaldi_read_text, request, stored);
}

static sn_status read_any(FILE *file, const sn_request *request, sn_tensor *stored) {
    int first = first_byte(file);
    if (first == NPY_FIRST_BYTE) return sn_npy_read(file, request, stored);
    if (first == KALDI_FIRST_BYTE) return sn_kaldi_read_binary(file, request, stored);
    return read_text(file, read_any_text, request, stored);
}

sn_tensor sn_load(const char *path, sn_device device) {
    return sn_input_load(path, "load", read_any, (sn_request){device, SN_AS_STORED, SN_KALDI_ANY});
}

sn_tensor sn_load_npy(const char *path, sn_device device) {
    return sn_input_load(path, "load_npy", sn_npy_read, (sn_request){.device = device, .dtype = SN_AS_STORED});
}

sn_tensor sn_load_mtx(const char *path, sn_device device, int dtype) {
    return sn_input_load(path, "load_mtx", read_mtx, (sn_request){.device = device, .dtype = dtype});
}

sn_tensor sn_load_kaldi(const char *path, sn_device device, int dtype, sn_kaldi_object object) {
    return sn_input_load(path, "load_kaldi", read_kaldi, (sn_request){device, dtype, object});
}
