#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/harness.h"

enum { BLANK = 0xff, GPU_GUARD_BYTES = 1024 };

// One thing to free. A tensor's memory has blank guard bytes before and after it.
typedef struct holding {
    struct holding *next;
    sn_tensor owned;
    char *mapping;
    size_t mapping_bytes;
    char *guarded;
    size_t before, bytes, after;
    _Alignas(max_align_t) char memory[];
} holding;

static holding *holdings;
static int tensors_made;

static holding *hold(size_t extra_bytes) {
    holding *held = calloc(1, sizeof *held + extra_bytes);
    if (!held) fail_at(SN_HERE, "out of memory");
    held->next = holdings;
    return holdings = held;
}

void *case_memory(size_t bytes) {
    return hold(bytes)->memory;
}

number *case_numbers(int64_t count) {
    return case_memory((size_t)count * sizeof(number));
}

const char *case_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) fail_at(SN_HERE, "out of memory");
    char *copy = memcpy(case_memory((size_t)length + 1), text, (size_t)length);
    free(text);
    return copy;
}

sn_tensor case_tensor(sn_tensor owned) {
    expect_ok(sn_check(owned));
    return hold(0)->owned = owned;
}

static void copy_bytes(sn_device to_device, void *to, sn_device from_device, void *from, size_t size) {
    int64_t bytes = (int64_t)size;
    if (bytes == 0) return;
    expect_ok(sn_copy(sn_wrap(to, to_device, SN_U8, bytes), sn_wrap(from, from_device, SN_U8, bytes)));
}

// The bytes where the host can read them: in place, or a copy.
static char *on_host(sn_device device, char *memory, size_t bytes) {
    if (device == SN_CPU) return memory;
    char *copy = case_memory(bytes);
    copy_bytes(SN_CPU, copy, device, memory, bytes);
    return copy;
}

static void check_guard(sn_device device, char *guard, size_t bytes, const char *side) {
    const unsigned char *seen = (unsigned char *)on_host(device, guard, bytes);
    for (size_t i = 0; i < bytes; i++)
        if (seen[i] != BLANK) fail_at(SN_HERE, "byte %zu of the %zu %s a tensor was written", i, bytes, side);
}

void end_case(void) {
    for (holding *held = holdings; held; held = held->next) {
        if (!held->guarded) continue;
        sn_device device = held->mapping ? SN_CPU : held->owned.device;
        check_guard(device, held->guarded, held->before, "before");
        check_guard(device, held->guarded + held->before + held->bytes, held->after, "after");
    }
    abandon_case();
}

void abandon_case(void) {
    while (holdings) {
        holding *held = holdings;
        holdings = held->next;
        if (held->mapping) munmap(held->mapping, held->mapping_bytes);
        sn_free(&held->owned);
        free(held);
    }
    tensors_made = 0;
}

// Tensors take turns to touch the closed page after them and the one before, which catches stray reads too.
static void allocate_on_cpu(holding *held) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), open_bytes = (held->bytes / page + 1) * page;
    char *mapping = mmap(NULL, open_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) fail_at(SN_HERE, "out of memory");
    held->mapping = mapping;
    held->mapping_bytes = open_bytes + 2 * page;
    assert_int_equal(mprotect(mapping + page, open_bytes, PROT_READ | PROT_WRITE), 0);
    held->guarded = memset(mapping + page, BLANK, open_bytes);
    *(++tensors_made % 3 ? &held->before : &held->after) = open_bytes - held->bytes;
}

static void allocate_on_gpu(holding *held) {
    held->before = held->after = GPU_GUARD_BYTES;
    size_t total = held->before + held->bytes + held->after;
    held->owned = sn_new(test_device(), SN_U8, (int64_t)total);
    char *blanks = memset(case_memory(total), BLANK, total);
    expect_ok(sn_copy(held->owned, sn_wrap((void *)blanks, SN_CPU, SN_U8, (int64_t)total)));
    held->guarded = held->owned.data;
}

int64_t count_of_shape(int rank, const int64_t *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= shape[axis];
    return count;
}

int64_t element_count(sn_tensor x) {
    return count_of_shape(x.rank, x.shape);
}

sn_tensor strided_view(sn_tensor base, int64_t offset, sn_ints shape, const int64_t *strides) {
    // The fields are set directly, as no constructor keeps a placeholder one.
    sn_tensor view = base;
    view.owner_ = false;
    view.data = (char *)base.data + offset * (int64_t)sn_dtype_size(base.dtype);
    view.rank = shape.count;
    for (int axis = 0; axis < SN_MAX_RANK; axis++) {
        view.shape[axis] = axis < shape.count ? shape.at[axis] : 0;
        view.strides[axis] = axis < shape.count ? strides[axis] : 0;
    }
    return view;
}

sn_tensor blank_tensor(sn_dtype dtype, sn_ints shape) {
    int64_t count = 1, strides[SN_MAX_RANK];
    for (int axis = shape.count - 1; axis >= 0; axis--) {
        strides[axis] = count;
        count *= shape.at[axis];
    }
    if (test_is_dry()) return strided_view(sn_placeholder(test_device(), dtype, count), 0, shape, strides);

    holding *held = hold(0);
    held->bytes = (size_t)count * sn_dtype_size(dtype);
    (test_device() == SN_CPU ? allocate_on_cpu : allocate_on_gpu)(held);
    void *data = held->guarded + held->before;
    return strided_view(sn_wrap(data, test_device(), dtype, count), 0, shape, strides);
}

// Reads x into `out`, or writes `in` to it.
static void transfer(sn_tensor x, number *out, const number *in) {
    int64_t count = element_count(x), size = (int64_t)sn_dtype_size(x.dtype), low = 0, high = 0;
    if (count == 0 || test_is_dry()) return;
    for (int axis = 0; axis < x.rank; axis++)
        *(x.strides[axis] < 0 ? &low : &high) += x.strides[axis] * (x.shape[axis] - 1);
    char *span = (char *)x.data + low * size;
    size_t span_bytes = (size_t)((high - low + 1) * size);
    char *host = on_host(x.device, span, span_bytes);

    int64_t index[SN_MAX_RANK] = {0}, offset = -low;
    for (int64_t i = 0; i < count; i++) {
        if (out) out[i] = decode(x.dtype, host + offset * size);
        if (in) encode(x.dtype, in[i], host + offset * size);
        for (int axis = x.rank - 1; axis >= 0; axis--) {
            offset += x.strides[axis];
            if (++index[axis] < x.shape[axis]) break;
            offset -= x.strides[axis] * x.shape[axis];
            index[axis] = 0;
        }
    }
    if (in && host != span) copy_bytes(x.device, span, SN_CPU, host, span_bytes);
}

number *read_tensor(sn_tensor x) {
    number *values = case_numbers(element_count(x));
    transfer(x, values, NULL);
    return values;
}

void write_tensor(sn_tensor x, const number *values) {
    transfer(x, NULL, values);
}

sn_tensor tensor_of(sn_dtype dtype, sn_ints shape, const number *values, int64_t count) {
    sn_tensor x = blank_tensor(dtype, shape);
    assert_int_equal(count, element_count(x));
    write_tensor(x, values);
    return x;
}

static number *repeated(number value, int64_t count) {
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = value;
    return values;
}

sn_tensor filled_tensor(sn_dtype dtype, sn_ints shape, number value) {
    int64_t count = count_of_shape(shape.count, shape.at);
    return tensor_of(dtype, shape, repeated(value, count), count);
}

sn_tensor counting_tensor(sn_dtype dtype, sn_ints shape, number first) {
    int64_t count = count_of_shape(shape.count, shape.at);
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = first + (number)i;
    return tensor_of(dtype, shape, values, count);
}

sn_tensor random_tensor(sn_dtype dtype, sn_ints shape, double low, double high) {
    int64_t count = count_of_shape(shape.count, shape.at);
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = random_real(low, high);
    return tensor_of(dtype, shape, values, count);
}

sn_tensor random_integers(sn_dtype dtype, sn_ints shape, int64_t low, int64_t high) {
    int64_t count = count_of_shape(shape.count, shape.at);
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = random_int(low, high);
    return tensor_of(dtype, shape, values, count);
}

void expect_close_at(const char *site, sn_tensor x, const number *expected, int64_t count, double absolute,
                     double relative) {
    if (count != element_count(x)) fail_at(site, "%" PRId64 " elements, not %" PRId64, element_count(x), count);
    if (test_is_dry()) return;
    const number *seen = read_tensor(x);
    for (int64_t i = 0; i < count; i++) {
        if (seen[i] == expected[i] || (isnan(seen[i]) && isnan(expected[i]))) continue;
        if (isfinite(expected[i]) && fabsl(seen[i] - expected[i]) <= absolute + relative * fabsl(expected[i])) continue;
        fail_at(site, "element %" PRId64 " of %" PRId64 " is %.20Lg, not %.20Lg", i, count, seen[i], expected[i]);
    }
}

void expect_all_at(const char *site, sn_tensor x, number value) {
    expect_close_at(site, x, repeated(value, element_count(x)), element_count(x), 0, 0);
}
