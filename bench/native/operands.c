// Operands: each is a view of flat storage that repeats one period of values.
#include "operands.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static sn_tensor flats[BENCH_MAX_OPERANDS], periods[BENCH_MAX_OPERANDS];
// A case has at most one sparse operand. `sparse` has values even where the operand has none.
static sn_tensor offsets, indices, sparse, transposed;

static sn_status read_period(const char *folder, const char *name, sn_dtype dtype, sn_tensor *period) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct stat about;
    FILE *file = stat(path, &about) == 0 ? fopen(path, "rb") : NULL;
    if (!file) return bench_fail("cannot open %s", path);
    size_t count = (size_t)about.st_size / sn_dtype_size(dtype);
    *period = sn_new(SN_CPU, dtype, (int64_t)count);
    bool is_read = count > 0 && period->data && fread(period->data, sn_dtype_size(dtype), count, file) == count;
    fclose(file);
    return is_read ? SN_OK : bench_fail("cannot read %s", path);
}

// After the first period, each copy doubles what is filled.
static sn_status tile(sn_tensor flat, sn_tensor period) {
    int64_t filled = period.shape[0], size = flat.shape[0];
    BENCH_TRY(sn_copy(sn_narrow(flat, 0, 0, filled), period));
    for (; filled < size; filled *= 2) {
        int64_t count = filled < size - filled ? filled : size - filled;
        BENCH_TRY(sn_copy(sn_narrow(flat, 0, filled, count), sn_narrow(flat, 0, 0, count)));
    }
    return SN_OK;
}

static sn_status read_indices(const char *folder, const char *name, sn_device device, sn_tensor *array) {
    sn_tensor on_host = {0};
    sn_status status = read_period(folder, name, SN_I32, &on_host);
    if (status == SN_OK) *array = sn_clone_to(on_host, device);
    sn_free(&on_host);
    return status == SN_OK ? sn_check(*array) : status;
}

// Makes an operand and its flat storage. Its name says how it is stored, as in bench/suite.py.
static sn_status make(bench_case *o, int i, const char *folder, sn_ints shape, int64_t size) {
    const char name = o->names[i][0];
    const int64_t *sizes = shape.at;
    if (name == 'S' || name == 'E') {
        BENCH_TRY(read_indices(folder, "offsets", o->device, &offsets));
        BENCH_TRY(read_indices(folder, "indices", o->device, &indices));
        flats[i] = sn_new(o->device, o->dtype, indices.shape[0]);
        BENCH_TRY(sn_check(flats[i]));
        sparse = sn_wrap_csr(flats[i].data, o->device, o->dtype, sizes[0], sizes[1], indices.shape[0],
                             (const int32_t *)offsets.data, indices.data);
        *o->tensors[i] = name == 'E' ? sn_sparse_pattern(sparse) : sparse;
    } else if (name == 'P' || name == 'Q') {
        flats[i] = sn_new(o->device, o->dtype, sizes[0] * (sizes[0] + 1) / 2);
        BENCH_TRY(sn_check(flats[i]));
        *o->tensors[i] = sn_wrap_packed(flats[i].data, o->device, o->dtype, SN_PACKED, sizes[0]);
    } else {
        flats[i] = sn_new(o->device, o->dtype, size);
        *o->tensors[i] = sn_tensor_view(&flats[i], SN_VIEW_RESHAPE, shape, SN_HERE);
    }
    return sn_check(*o->tensors[i]);
}

// Sets the next operand's name and place from the letter.
static bool name_operand(bench_case *operands, char letter) {
#define CHOICE(name) {#name, &operands->name},
    const struct {
        const char *name;
        sn_tensor *tensor;
    } choices[] = {BENCH_NAMES(CHOICE)};
#undef CHOICE
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        if (choices[i].name[0] != letter) continue;
        operands->names[operands->count] = choices[i].name;
        operands->tensors[operands->count] = choices[i].tensor;
        return true;
    }
    return false;
}

sn_status bench_add_operand(bench_case *operands, const char *folder, const char *text) {
    if (operands->count == BENCH_MAX_OPERANDS || !name_operand(operands, text[0]))
        return bench_fail("there is no place for the operand '%s'", text);
    int i = operands->count++;

    int64_t shape[SN_MAX_RANK] = {0}, size = 1;
    int rank = 0;
    for (char *rest = strchr(text, ' '); rest && *rest && rank < SN_MAX_RANK; rank++) {
        shape[rank] = strtoll(rest, &rest, 10);
        if (__builtin_mul_overflow(size, shape[rank], &size)) return bench_fail("'%s' is too large", text);
    }
    BENCH_TRY(make(operands, i, folder, (sn_ints){shape, rank}, size));
    BENCH_TRY(read_period(folder, operands->names[i], operands->dtype, &periods[i]));
    return tile(flats[i], periods[i]);
}

static bool is_assigned(const char *formula, const char *name) {
    static const char *const operators[] = {"=", "+=", "-="};
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        char assignment[8];
        snprintf(assignment, sizeof assignment, "%s %s ", name, operators[i]);
        if (strstr(formula, assignment)) return true;
    }
    return false;
}

sn_status bench_reset_results(const bench_case *operands) {
    for (int i = 0; i < operands->count; i++)
        if (is_assigned(operands->formula, operands->names[i])) BENCH_TRY(tile(flats[i], periods[i]));
    return sn_sync();
}

sn_status bench_read_operand(const bench_case *operands, const char *name, int64_t start, int64_t count, void *to) {
    for (int i = 0; i < operands->count; i++)
        if (strcmp(operands->names[i], name) == 0)
            return sn_copy(sn_wrap(to, SN_CPU, operands->dtype, count), sn_narrow(flats[i], 0, start, count));
    return bench_fail("there is no operand '%s'", name);
}

sn_status bench_peer_matrix(const bench_case *operands, bench_csr *matrix) {
    const bool transposes = strstr(operands->formula, ".T @");
    if (transposes && !transposed.data) transposed = sn_to_csr(sn_transpose(sparse));
    const sn_tensor s = transposes ? transposed : sparse, columns = sn_sparse_indices(s);
    BENCH_TRY(sn_check(s));
    *matrix = (bench_csr){s.shape[0], s.shape[1], columns.shape[0], sn_sparse_offsets(s).data, columns.data, s.data};
    return SN_OK;
}

void bench_free_operands(bench_case *operands) {
    sn_tensor *parts[] = {&transposed, &sparse, &indices, &offsets};
    for (size_t i = 0; i < sizeof parts / sizeof(sn_tensor *); i++) {
        sn_free(parts[i]);
        *parts[i] = (sn_tensor){0};
    }
    for (int i = 0; i < operands->count; i++) {
        sn_free(&flats[i]);
        sn_free(&periods[i]);
        flats[i] = periods[i] = (sn_tensor){0};
    }
    operands->count = 0;
}
