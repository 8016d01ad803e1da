// A row's sums stay in registers, a panel of columns at a time, while its entries go by.
#include "cpu/sparse/rows.h"

#include "cpu/simd/permute.h"
#include "engine/patterns.h"

enum {
    PANEL = AVX512 ? 16 : 8, // vectors: half of the registers
    PANEL_BYTES = PANEL * SN_VECTOR_BYTES,
    NARROW_VECTORS = 4, // up to which a branch for each entry would be much of its time
};

// Entries, in a product with a vector.
enum {
    STRETCH = 16, // that its main loop takes at a time
    AHEAD = 256,  // by which it prefetches
};

// Rows and columns that one pass over the entries computes.
typedef struct patch {
    const void *offsets;
    int64_t rows;
    char *out;
    int64_t row_step;
    int64_t column;
    int bytes; // of a row: at most a panel
} patch;

typedef enum value_source { ONES, IN_ORDER, REORDERED } value_source;

INLINE real value_of(const sn_compressed *s, const real *values, value_source source, int64_t entry) {
    return source == ONES ? 1 : values[source == IN_ORDER ? entry : sn_offset_at(s->order, s->wide, entry)];
}

static value_source source_of(const sn_cpu_sparse_operands *operands) {
    return !operands->values ? ONES : operands->s->order ? REORDERED : IN_ORDER;
}

// These stand for a count of vectors. A masked load costs as much as its whole width, which mostly spans two lines.
enum { PART_OF_ONE = 0, QUARTER_OF_ONE = -1 };

INLINE vreal load_columns(const char *from, int vectors, int count) {
#if AVX512
    if (vectors == QUARTER_OF_ONE)
        return (vreal)_mm512_zextsi128_si512(_mm_maskz_loadu_epi8(_bzhi_u32(UINT32_MAX, count * LANE_BYTES), from));
#endif
    return vectors > 0 ? load(from) : load_up_to(from, count);
}

// What a pass over a row's entries needs to find the patch's columns of b.
typedef struct columns_of_b {
    const char *first;
    int64_t step, last; // in bytes: between rows, and to the last vector
    int vectors, part;  // as load_columns takes them
    int bytes;
} columns_of_b;

// The last vector ends where the patch does, so it may overlap the one before. `ahead` is 0 for no prefetching.
INLINE void add_row(char *out, const sn_compressed *s, const real *values, value_source source, columns_of_b b,
                    int64_t entry, int64_t end, int ahead) {
    const int before_last = b.vectors > 0 ? b.vectors - 1 : 0;
    vreal sums[PANEL], last_sum = {0};
    UNROLLED for (int64_t v = 0; v < before_last; v++) sums[v] = last_sum;
    for (; entry < end; entry++) {
        if (ahead) {
            const uintptr_t soon = (uintptr_t)(b.first + s->indices[entry + ahead] * b.step);
            UNROLLED for (int64_t at = 0; at <= (int64_t)before_last * SN_VECTOR_BYTES; at += SN_CPU_LINE)
                prefetch_far(soon + at);
            if (((uintptr_t)b.first | b.step) % SN_CPU_LINE) prefetch_far(soon + b.bytes - 1);
        }
        const char *from = b.first + s->indices[entry] * b.step;
        const vreal value = splat(value_of(s, values, source, entry));
        UNROLLED for (int64_t v = 0; v < before_last; v++) sums[v] =
            fused(value, load(from + v * SN_VECTOR_BYTES), sums[v]);
        last_sum = fused(value, load_columns(from + b.last, b.vectors, b.part), last_sum);
    }
    UNROLLED for (int64_t v = 0; v < before_last; v++) store(out + v * SN_VECTOR_BYTES, sums[v]);
    if (b.part)
        store_up_to(out, last_sum, b.part);
    else
        store(out + b.last, last_sum);
}

// Returns how many rows it did before it came to a long one.
INLINE int64_t add_rows_from(const sn_cpu_sparse_operands *operands, patch at, int vectors, value_source source) {
    const sn_compressed s = *operands->s;
    const real *values = (const real *)operands->values;
    const columns_of_b b = {
        .first = operands->b + (at.column - operands->first_column) * LANE_BYTES,
        .step = operands->b_step,
        .last = vectors > 0 ? at.bytes - SN_VECTOR_BYTES : 0,
        .vectors = vectors,
        .part = vectors > 0 ? 0 : at.bytes / LANE_BYTES,
        .bytes = at.bytes,
    };
    if (vectors <= 0 && (b.part <= 0 || b.part >= LANES)) __builtin_unreachable();
    const int ahead = SN_CPU_SPARSE_PREFETCH / (int)sn_pieces(sn_most(vectors, 1) * SN_VECTOR_BYTES, SN_CPU_LINE);
    const int64_t prefetch_end = operands->prefetches ? s.count - ahead : -1;
    int64_t first = sn_offset_at(at.offsets, s.wide, 0);
    for (int64_t row = 0; row < at.rows; row++, at.out += at.row_step) {
        const int64_t end = sn_offset_at(at.offsets, s.wide, row + 1);
        if (end - first > SN_CPU_SPARSE_BLOCK) return row;
        if (vectors > NARROW_VECTORS)
            add_row(at.out, &s, values, source, b, first, end, end <= prefetch_end ? ahead : 0);
        else if (end <= prefetch_end)
            add_row(at.out, &s, values, source, b, first, end, ahead);
        else
            add_row(at.out, &s, values, source, b, first, end, 0);
        first = end;
    }
    return at.rows;
}

INLINE int64_t add_vectors(const sn_cpu_sparse_operands *operands, patch at, int vectors) {
    const value_source source = source_of(operands);
    if (vectors > NARROW_VECTORS) return add_rows_from(operands, at, vectors, source);
    return source == IN_ORDER ? add_rows_from(operands, at, vectors, IN_ORDER)
           : source == ONES   ? add_rows_from(operands, at, vectors, ONES)
                              : add_rows_from(operands, at, vectors, REORDERED);
}

INLINE real term_of(const sn_compressed *s, const real *values, value_source source, const char *b, int64_t step,
                    int64_t entry) {
    return value_of(s, values, source, entry) * *(const real *)(b + s->indices[entry] * step);
}

INLINE void prefetch_entries(const sn_compressed *s, const real *values, value_source source, int64_t entry) {
    prefetch_near((uintptr_t)s->indices + entry * sizeof *s->indices);
    if (source == IN_ORDER) prefetch_near((uintptr_t)values + entry * LANE_BYTES);
}

// Adds less than a stretch of entries. The loop is unrolled, since a taken branch costs as much as an entry.
INLINE real add_few(real sum, const sn_compressed *s, const real *values, value_source source, const char *b,
                    int64_t step, int64_t entry, int64_t count) {
    UNROLLED for (int i = 0; i < STRETCH - 1; i++) {
        if (i == count) break;
        sum += term_of(s, values, source, b, step, entry + i);
    }
    return sum;
}

// As add_vectors, for a product with a vector. Four sums hide the latency of adding, and a short row takes only
// add_few, so it mispredicts one branch at most.
INLINE int64_t add_numbers(const sn_cpu_sparse_operands *operands, patch at, value_source source, int64_t step,
                           bool wide) {
    enum { WAYS = 4 };
    static const real one = 1;
    const sn_compressed s = *operands->s;
    const real *values = (const real *)operands->values;
    const char *b = operands->b ? operands->b : (const char *)&one;
    int64_t entry = sn_offset_at(at.offsets, wide, 0);
    for (int64_t row = 0; row < at.rows; row++, at.out += at.row_step) {
        const int64_t end = sn_offset_at(at.offsets, wide, row + 1);
        prefetch_entries(&s, values, source, entry + AHEAD);
        real sum = 0;
        if (__builtin_expect(end - entry >= STRETCH, 0)) {
            if (end - entry > SN_CPU_SPARSE_BLOCK) return row;
            real sums[WAYS] = {0};
            for (; entry + STRETCH <= end; entry += STRETCH) {
                prefetch_entries(&s, values, source, entry + STRETCH + AHEAD);
                UNROLLED for (int i = 0; i < STRETCH; i++) sums[i % WAYS] +=
                    term_of(&s, values, source, b, step, entry + i);
            }
            sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
        *(real *)at.out = add_few(sum, &s, values, source, b, step, entry, end - entry);
        entry = end;
    }
    return at.rows;
}

#if AVX512
// Gathers make a product with a vector 1.1 to 1.6 times as fast on Sapphire Rapids. They gain nothing on Zen 4, and a
// security fix slows them on Intel's earlier processors, which lack one of these two features.
static bool gathers_quickly(void) {
    return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vbmi");
}

INLINE real gathered_sum(const sn_compressed *s, const real *values, value_source source, const char *b, int64_t entry,
                         int64_t end) {
    vreal sum = splat(0);
    for (; entry < end; entry += LANES) {
        prefetch_entries(s, values, source, entry + LANES + AHEAD);
        const unsigned wanted = _bzhi_u32(UINT32_MAX, (unsigned)sn_least(end - entry, LANES));
#if NARROW
        const __m512i indices = _mm512_maskz_loadu_epi32(wanted, s->indices + entry);
#else
        const __m256i indices = _mm256_maskz_loadu_epi32(wanted, s->indices + entry);
#endif
        const vreal elements = X86(mask_i32gather)(splat(0), wanted, indices, b, LANE_BYTES);
        sum = source == ONES ? sum + elements : fused(X86(maskz_loadu)(wanted, values + entry), elements, sum);
    }
    return lane_sum(sum);
}

// As add_numbers, for a contiguous b and values that are in order or ones.
INLINE int64_t add_gathered(const sn_cpu_sparse_operands *operands, patch at, value_source source) {
    enum { FEWEST = 6 }; // entries that repay a gather
    const sn_compressed s = *operands->s;
    const real *values = (const real *)operands->values;
    int64_t entry = sn_offset_at(at.offsets, s.wide, 0);
    for (int64_t row = 0; row < at.rows; row++, at.out += at.row_step) {
        const int64_t end = sn_offset_at(at.offsets, s.wide, row + 1);
        if (end - entry > SN_CPU_SPARSE_BLOCK) return row;
        prefetch_entries(&s, values, source, entry + AHEAD);
        *(real *)at.out = end - entry >= FEWEST
                              ? gathered_sum(&s, values, source, operands->b, entry, end)
                              : add_few(0, &s, values, source, operands->b, LANE_BYTES, entry, end - entry);
        entry = end;
    }
    return at.rows;
}
#endif

static __attribute__((noinline)) int64_t add_short_rows_of_vector(const sn_cpu_sparse_operands *operands, patch at) {
    const value_source source = source_of(operands);
    const int64_t step = operands->b ? operands->b_step : 0;
    const bool wide = operands->s->wide;
#if AVX512
    if (step == LANE_BYTES && source != REORDERED && gathers_quickly())
        return source == ONES ? add_gathered(operands, at, ONES) : add_gathered(operands, at, IN_ORDER);
#endif
    if (step == LANE_BYTES && source == IN_ORDER && !wide)
        return add_numbers(operands, at, IN_ORDER, LANE_BYTES, false);
    if (step == LANE_BYTES && source == IN_ORDER) return add_numbers(operands, at, IN_ORDER, LANE_BYTES, true);
    if (step == LANE_BYTES && source == ONES) return add_numbers(operands, at, ONES, LANE_BYTES, wide);
    return add_numbers(operands, at, source, step, wide);
}

static int64_t add_short_rows(const sn_cpu_sparse_operands *operands, patch at) {
    if (operands->n == 1) return add_short_rows_of_vector(operands, at);
    if (AVX512 && at.bytes <= SN_VECTOR_BYTES / 4) return add_vectors(operands, at, QUARTER_OF_ONE);
    const int vectors = at.bytes < SN_VECTOR_BYTES ? PART_OF_ONE : (int)sn_pieces(at.bytes, SN_VECTOR_BYTES);
// clang-format off
#define CASE(count) \
    case count: return add_vectors(operands, at, count);
    switch (vectors) {
        CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
#if AVX512
        CASE(9) CASE(10) CASE(11) CASE(12) CASE(13) CASE(14) CASE(15) CASE(16)
#endif
    default: return add_vectors(operands, at, PART_OF_ONE);
    }
    // clang-format on
}

// Sums the entries from `first` to `end` into the patch's first row. The range is cut at its roundest number in binary,
// so a chunk that is inside it is always one of the parts: whether it was summed ahead changes no bit.
static void add_long_row(const sn_cpu_sparse_operands *operands, patch at, int64_t first, int64_t end) {
    if (end - first <= SN_CPU_SPARSE_BLOCK) {
        const int64_t wide[] = {first, end};
        const int32_t narrow[] = {(int32_t)first, (int32_t)end};
        at.offsets = operands->s->wide ? (const void *)wide : narrow;
        at.rows = 1;
        add_short_rows(operands, at);
        return;
    }
    if (operands->chunk_sums && end - first == operands->chunk && first % operands->chunk == 0) {
        memcpy(at.out, operands->chunk_sums + (first / operands->chunk * operands->n + at.column) * LANE_BYTES,
               at.bytes);
        return;
    }
    const int64_t middle = (end - 1) & -(INT64_C(1) << (63 - __builtin_clzll(first ^ (end - 1))));
    real *sums = (real *)at.out, later[PANEL * LANES];
    add_long_row(operands, at, first, middle);
    at.out = (char *)later;
    add_long_row(operands, at, middle, end);
    for (int i = 0; i < at.bytes / LANE_BYTES; i++) sums[i] += later[i];
}

static void add_patch(const sn_cpu_sparse_operands *operands, patch at) {
    const sn_compressed *s = operands->s;
    while (at.rows > 0) {
        int64_t done = add_short_rows(operands, at);
        if (done == at.rows) return;
        at.out += done * at.row_step;
        add_long_row(operands, at, sn_offset_at(at.offsets, s->wide, done),
                     sn_offset_at(at.offsets, s->wide, done + 1));
        done++;
        at.out += at.row_step;
        at.offsets = (const char *)at.offsets + done * sn_offset_size(s->wide);
        at.rows -= done;
    }
}

void OF_LEVEL(sn_sparse_rows)(const sn_cpu_sparse_operands *operands, const void *offsets, int64_t rows,
                              sn_cpu_sparse_target target) {
    const int64_t bytes = target.columns * LANE_BYTES;
    // Panels of equal width, so that none is left with too few sums to keep the adders busy.
    const int64_t each = sn_padded(sn_pieces(bytes, sn_pieces(bytes, PANEL_BYTES)), SN_CPU_LINE);
    for (int64_t done = 0; done < bytes; done += each) {
        const int width = (int)sn_least(each, bytes - done);
        add_patch(operands,
                  (patch){offsets, rows, target.out + done, target.row_step, target.column + done / LANE_BYTES, width});
    }
}
