// Checking a file reader on one input. The files live in memory.
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

typedef struct file {
    int descriptor;
    char path[32];
} file;

static file named(int descriptor) {
    REQUIRE(descriptor >= 0);
    file f = {descriptor, ""};
    snprintf(f.path, sizeof f.path, "/proc/self/fd/%d", descriptor);
    return f;
}

static file new_file(const uint8_t *data, size_t size) {
    file f = named(memfd_create("fuzz", 0));
    REQUIRE(write(f.descriptor, data, size) == (ssize_t)size);
    return f;
}

static sn_tensor load_piped(loader *load, const uint8_t *data, size_t size) {
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    if (size > (size_t)fcntl(ends[1], F_GETPIPE_SZ)) fcntl(ends[1], F_SETPIPE_SZ, (int)size);
    REQUIRE(write(ends[1], data, size) == (ssize_t)size);
    close(ends[1]);
    sn_tensor loaded = load(named(ends[0]).path);
    close(ends[0]);
    return loaded;
}

static bool is_sparse(sn_tensor x) {
    return x.layout == SN_CSR || x.layout == SN_CSC;
}

static bool same_bytes(sn_tensor a, sn_tensor b) {
    size_t bytes = (size_t)sn_stored_count(a) * sn_dtype_size(a.dtype);
    return bytes == 0 || memcmp(a.data, b.data, bytes) == 0;
}

static double real_at(sn_tensor x, int64_t i) {
    return x.dtype == SN_F32 ? ((const float *)x.data)[i] : ((const double *)x.data)[i];
}

// Text keeps neither the sign nor the payload of a NaN.
static bool same_reals(sn_tensor a, sn_tensor b) {
    for (int64_t i = 0, count = sn_stored_count(a); i < count; i++) {
        double x = real_at(a, i), y = real_at(b, i);
        if (isnan(x) ? !isnan(y) : x != y || signbit(x) != signbit(y)) return false;
    }
    return true;
}

// Frees `copy`.
static void check_same(sn_tensor x, sn_tensor copy) {
    REQUIRE(sn_check(copy) == SN_OK);
    REQUIRE(sn_same_shape(x, copy) && x.dtype == copy.dtype && x.layout == copy.layout);
    REQUIRE(sn_stored_count(x) == sn_stored_count(copy));
    if (is_sparse(x)) {
        REQUIRE(same_bytes(sn_sparse_offsets(x), sn_sparse_offsets(copy)));
        REQUIRE(same_bytes(sn_sparse_indices(x), sn_sparse_indices(copy)));
        REQUIRE(!x.data == !copy.data);
    }
    if (x.data) REQUIRE(x.dtype == SN_F32 || x.dtype == SN_F64 ? same_reals(x, copy) : same_bytes(x, copy));
    sn_free(&copy);
}

static sn_kaldi_object kaldi_object_of(sn_tensor x) {
    if (x.layout != SN_DENSE) return x.layout == SN_PACKED ? SN_KALDI_SYMMETRIC : SN_KALDI_TRIANGULAR;
    return x.rank == 1 ? SN_KALDI_VECTOR : SN_KALDI_MATRIX;
}

static void check_saves(sn_tensor x, const char *path) {
    bool real = x.dtype == SN_F32 || x.dtype == SN_F64, dense = x.layout == SN_DENSE;
    if (dense) {
        REQUIRE(sn_save_npy(path, x) == SN_OK);
        check_same(x, sn_load_npy(path, SN_CPU));
    }
    if (is_sparse(x) || (dense && x.rank == 2 && (real || x.dtype == SN_I64))) {
        REQUIRE(sn_save_mtx(path, x) == SN_OK);
        check_same(x, sn_load_mtx(path, SN_CPU, real ? (int)x.dtype : SN_AS_STORED));
    }
    if (!real || is_sparse(x) || x.rank < 1 || x.rank > 2) return;
    for (sn_kaldi_mode mode = SN_KALDI_BINARY; mode <= SN_KALDI_TEXT; mode++) {
        sn_status status = sn_save_kaldi(path, x, mode);
        REQUIRE(status == SN_OK || sn_count(x) == 0); // Kaldi has only some empty shapes
        if (status == SN_OK) check_same(x, sn_load_kaldi(path, SN_CPU, (int)x.dtype, kaldi_object_of(x)));
    }
}

static void check_outcome(sn_tensor loaded, sn_tensor piped, const char *path) {
    sn_status status = sn_check(loaded);
    if (status == SN_OK) {
        check_same(loaded, piped);
        check_saves(loaded, path);
    } else {
        // A few bytes cannot need more memory than there is.
        REQUIRE(status != SN_ERR_MEMORY && strncmp(sn_error(), path, strlen(path)) == 0);
        REQUIRE(sn_check(piped) == status);
    }
}

void check_loader(loader *load, const uint8_t *data, size_t size) {
    file f = new_file(data, size);
    sn_tensor loaded = load(f.path);
    // Instrumented, each further load of millions of empty rows would take seconds, and show nothing new.
    enum { MOST_ROWS = 1 << 16 };
    if (!is_sparse(loaded) || loaded.shape[0] <= MOST_ROWS) {
        sn_tensor guessed = sn_load(f.path, SN_CPU);
        sn_free(&guessed);
        check_outcome(loaded, load_piped(load, data, size), f.path);
    }
    sn_free(&loaded);
    close(f.descriptor);
}

static sn_tensor load_file(loader *load, const uint8_t *data, size_t size) {
    file f = new_file(data, size);
    sn_tensor loaded = load(f.path);
    close(f.descriptor);
    return loaded;
}

void check_equivalent(loader *load, const uint8_t *data, size_t size, const uint8_t *other, size_t other_size) {
    sn_tensor first = load_file(load, data, size), second = load_file(load, other, other_size);
    if (sn_check(first) == SN_OK) {
        check_same(first, second);
    } else {
        char *message = strdup(sn_error());
        REQUIRE(sn_check(second) != SN_OK && strcmp(sn_error(), message) == 0);
        free(message);
    }
    sn_free(&first);
}
