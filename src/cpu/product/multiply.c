// The step that computes a tile of a dense product, for a chain to finish while it is in the cache.
#include "cpu/product/amx.h"
#include "cpu/product/pack.h"
#include "cpu/simd/unpack.h"

enum {
    ROWS = SN_CPU_PRODUCT_ROWS,
    PANEL = PANEL_VECTORS * LANES,
    PIECE_BYTES = SN_CPU_PRODUCT_DEPTH * PANEL * LANE_BYTES,
    FAR_WORDS = 16, // rows of b that are read side by side: as many streams as the processor follows
};

// What a word holds. TINY_PAIRS are pairs that are widened and multiplied as floats.
typedef enum arithmetic { FLOATS, INTEGERS, PAIRS, TINY_PAIRS } arithmetic;

// Some rows of a times a piece of b, for each of some batches. Steps are in bytes.
typedef struct patch {
    char *out;
    const char *a, *b;
    int64_t out_step, a_row_step, a_word_step, b_step;
    int64_t batches, a_batch_step, b_batch_step;
    int64_t rows, words, columns;
    bool adds;     // to what `out` holds
    bool is_exact; // nothing may be written past the last column
} patch;

INLINE vreal multiply_add(arithmetic kind, vreal a, vreal b, vreal sum) {
#if HAS_PAIRS
    if (kind == PAIRS) {
        // Its intrinsic would need the whole file to be built for processors that have it.
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
    if (kind == TINY_PAIRS) {
        sum = fused((vreal)((vnat)a & 0xffff0000), (vreal)((vnat)b & 0xffff0000), sum);
        return fused((vreal)((vnat)a << 16), (vreal)((vnat)b << 16), sum);
    }
#endif
    return kind == INTEGERS ? (vreal)((vnat)a * (vnat)b + (vnat)sum) : fused(a, b, sum);
}

// `height` rows by `vectors` vectors of sums stay in registers. Rows past the last repeat it, and are not stored.
INLINE void multiply_block(const patch *p, arithmetic kind, int64_t first_row, int height, int vectors, bool is_whole) {
    const int64_t rows = p->rows - first_row;
    const char *a[ROWS];
    vreal sums[ROWS][PANEL_VECTORS];
    UNROLLED for (int i = 0; i < height; i++) {
        a[i] = p->a + (first_row + sn_least(i, rows - 1)) * p->a_row_step;
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = splat(0);
    }
    const vint last_lanes = lane_numbers() < (integer)(p->columns - (int64_t)(vectors - 1) * LANES);
    const int64_t a_step = p->a_word_step, b_step = p->b_step;
    const char *b = p->b;
    for (int64_t in_a = 0, left = p->words; left > 0; left--, in_a += a_step, b += b_step) {
        vreal row_of_b[PANEL_VECTORS];
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            const char *from = b + j * SN_VECTOR_BYTES;
            row_of_b[j] = is_whole || j < vectors - 1 ? load(from) : load_where(from, last_lanes);
        }
        UNROLLED for (int i = 0; i < height; i++) {
            const vreal factor = load_number(a[i] + in_a);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = multiply_add(kind, factor, row_of_b[j], sums[i][j]);
        }
    }
    const int64_t last_count = is_whole || !p->is_exact ? LANES : p->columns - (int64_t)(vectors - 1) * LANES;
    char *out = p->out + first_row * p->out_step;
    UNROLLED for (int i = 0; i < height; i++) {
        if (i >= rows) break;
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            char *to = out + i * p->out_step + j * SN_VECTOR_BYTES;
            const int64_t count = j < vectors - 1 ? LANES : last_count;
            vreal sum = sums[i][j];
            if (p->adds)
                sum = kind == INTEGERS ? (vreal)((vnat)load_up_to(to, count) + (vnat)sum) : load_up_to(to, count) + sum;
            store_up_to(to, sum, count);
        }
    }
}

INLINE void multiply_rows(const patch *first, arithmetic kind, int vectors, bool is_whole) {
    for (patch p = *first; p.batches > 0; p.batches--) {
        int64_t row = 0;
        // Eight rows are two blocks of four, which keep the adders busier than six and two.
        for (; p.rows - row > 4 && p.rows - row != 8; row += ROWS)
            multiply_block(&p, kind, row, ROWS, vectors, is_whole);
        for (; p.rows - row > 2; row += 4) multiply_block(&p, kind, row, 4, vectors, is_whole);
        for (; row < p.rows; row++) multiply_block(&p, kind, row, 1, vectors, is_whole);
        p.out += p.rows * p.out_step;
        p.a += p.a_batch_step;
        p.b += p.b_batch_step;
    }
}

INLINE void multiply_patch(const patch *p, arithmetic kind) {
    if (p->columns <= LANES)
        multiply_rows(p, kind, 1, false);
    else if (p->columns == PANEL)
        multiply_rows(p, kind, PANEL_VECTORS, true);
    else if (p->columns > PANEL - LANES)
        multiply_rows(p, kind, PANEL_VECTORS, false);
    else if (PANEL_VECTORS > 2 && p->columns <= (int64_t)2 * LANES)
        multiply_rows(p, kind, PANEL_VECTORS / 2, false);
    else if (PANEL_VECTORS > 2)
        multiply_rows(p, kind, PANEL_VECTORS - 1, false);
}

#define DEFINE_PATCH(name, kind) \
    static __attribute__((noinline)) void name(const patch *p) { \
        multiply_patch(p, kind); \
    }
DEFINE_PATCH(multiply_floats, FLOATS)
DEFINE_PATCH(multiply_integers, INTEGERS)
#if HAS_PAIRS
DEFINE_PATCH(multiply_pairs, PAIRS)
DEFINE_PATCH(multiply_tiny_pairs, TINY_PAIRS)

static void multiply_in_tiles(const patch *p) {
    _Static_assert((int)PANEL == SN_CPU_AMX_COLUMNS, "a patch is at most one panel");
    _Alignas(SN_CPU_LINE) float sums[SN_CPU_PRODUCT_BAND][PANEL];
    sn_cpu_amx_multiply(sums,
                        &(sn_cpu_amx_operands){p->a, p->b, p->a_row_step, p->b_step, p->rows, p->words, p->columns});
    for (int64_t row = 0; row < p->rows; row++) {
        for (int64_t column = 0; column < p->columns; column += LANES) {
            char *to = p->out + row * p->out_step + column * LANE_BYTES;
            const int64_t count = p->is_exact ? p->columns - column : LANES;
            const vreal sum = load(&sums[row][column]);
            store_up_to(to, p->adds ? load_up_to(to, count) + sum : sum, count);
        }
    }
}
#endif

static void multiply_words(const patch *p, sn_dtype dtype, __attribute__((unused)) bool has_tiny) {
    if (!sn_is_float(dtype)) multiply_integers(p);
#if HAS_PAIRS
    else if (dtype == SN_BF16)
        (has_tiny ? multiply_tiny_pairs : sn_cpu_has_amx() ? multiply_in_tiles : multiply_pairs)(p);
#endif
    else
        multiply_floats(p);
}

// The part of a tile that lies in one batch.
typedef struct band {
    char *out;
    const char *a, *b; // its first row of a, and the batch's b
    int64_t out_step, first_row, rows, first_column, columns;
} band;

// Points the patch at its piece of b, which starts at row `first`. Returns whether that has tiny elements.
static bool find_piece(const sn_cpu_dense_operands *operands, patch *p, const char *b, int64_t first, int64_t depth,
                       int64_t column, char *room) {
    p->b = b + first * operands->b.row_step + column * operands->b.column_step;
    p->b_step = operands->b.row_step;
    if (operands->panels == SN_PANELS_NEAR || operands->panels == SN_PANELS_FAR) return false;
    p->b_step = sn_padded(p->columns, LANES) * LANE_BYTES;
    if (operands->panels == SN_PANELS_BY_PIECES) {
        p->b = room;
        return OF_LEVEL(sn_pack_piece)(operands, room, b, first, column, depth, p->columns);
    }
    p->b = operands->packed + column * sn_cpu_words(operands->dtype, operands->k) * LANE_BYTES +
           sn_cpu_words(operands->dtype, first) * p->b_step;
    return atomic_load_explicit(&operands->packed_has_tiny, memory_order_relaxed);
}

// Points the patch at the band's columns of a, from `first` on. Returns whether they have tiny elements.
static bool find_rows(const sn_cpu_dense_operands *operands, patch *p, const band *at, int64_t first, int64_t depth,
                      char *room) {
    const sn_cpu_operand_view *a = &operands->a;
    p->a = at->a + first * a->column_step;
    p->a_row_step = a->row_step;
    p->a_word_step = a->column_step;
    if (a->layout == SN_DENSE && operands->dtype != SN_BF16) return false;
    __attribute__((unused)) const char *from = p->a;
    p->a = room;
    p->a_row_step = sn_padded(p->words, LANES) * LANE_BYTES;
    p->a_word_step = LANE_BYTES;
#if HAS_PAIRS
    if (operands->dtype == SN_BF16) return OF_LEVEL(sn_pack_rows)(operands, room, p->a_row_step, from, at->rows, depth);
#endif
    if (a->layout != SN_PACKED_LOWER && first >= at->first_row + at->rows) {
        // Above the diagonal the columns are stored, and they serve as well as rows.
        p->a_row_step = LANE_BYTES;
        p->a_word_step = (int64_t)SN_CPU_PRODUCT_BAND * LANE_BYTES;
        const sn_cpu_packed_block stored = {a->data, SN_PACKED_LOWER, first, at->first_row};
        OF_LEVEL(sn_unpack_block)(room, p->a_word_step, stored, depth, at->rows);
    } else {
        const sn_cpu_packed_block block = {a->data, a->layout, at->first_row, first};
        OF_LEVEL(sn_unpack_block)(room, p->a_row_step, block, at->rows, depth);
    }
    return false;
}

static void multiply_band(const sn_cpu_dense_operands *operands, const band *at) {
    _Alignas(SN_CPU_LINE) char room_for_b[PIECE_BYTES];
    _Alignas(SN_CPU_LINE) char room_for_a[SN_CPU_PRODUCT_BAND * SN_CPU_PRODUCT_DEPTH * LANE_BYTES];
    const int64_t words = operands->panels == SN_PANELS_FAR ? FAR_WORDS : SN_CPU_PRODUCT_DEPTH;
    const int64_t most_depth = operands->dtype == SN_BF16 ? 2 * words : words;
    patch p = {.out_step = at->out_step, .batches = 1, .rows = at->rows};
    for (int64_t first = 0; first < operands->k; first += most_depth) {
        const int64_t depth = sn_least(most_depth, operands->k - first);
        p.words = sn_cpu_words(operands->dtype, depth);
        p.adds = first > 0;
        // Where rows lie end to end, what is past one is the next, and 0 times an infinity must not be added to that.
        p.is_exact = operands->is_bare || (p.adds && at->out_step % SN_VECTOR_BYTES != 0);
        const bool a_has_tiny = find_rows(operands, &p, at, first, depth, room_for_a);
        for (int64_t column = 0; column < at->columns; column += PANEL) {
            p.out = at->out + column * LANE_BYTES;
            p.columns = sn_least(at->columns - column, PANEL);
            const bool b_has_tiny =
                find_piece(operands, &p, at->b, first, depth, at->first_column + column, room_for_b);
            multiply_words(&p, operands->dtype, a_has_tiny || b_has_tiny);
        }
    }
}

// For bands that are one patch each, which would take as long to set up as to multiply.
static void multiply_small(const sn_cpu_dense_operands *operands, const band *at, int64_t batches) {
    const patch p = {
        .out = at->out,
        .a = at->a,
        .b = at->b + at->first_column * LANE_BYTES,
        .out_step = at->out_step,
        .a_row_step = operands->a.row_step,
        .a_word_step = operands->a.column_step,
        .b_step = operands->b.row_step,
        .batches = batches,
        .a_batch_step = operands->a.batch_step,
        .b_batch_step = operands->b.batch_step,
        .rows = at->rows,
        .words = operands->k,
        .columns = at->columns,
        .is_exact = operands->is_bare,
    };
    multiply_words(&p, operands->dtype, false);
}

void OF_LEVEL(sn_multiply)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_dense_operands *operands = (const sn_cpu_dense_operands *)frame->factors;
    const sn_cpu_operand_view *a = &operands->a, *b = &operands->b;
    const int64_t m = operands->m, first_row = frame->coordinates[0];
    band at = {.out = frame->places[step->out.place],
               .out_step = step->out.row_step,
               .first_column = frame->coordinates[1],
               .columns = columns};
    // Most of a narrow product's time goes to reading a, which is quickest a few rows at a time.
    const bool is_narrow = operands->panels == SN_PANELS_PACKED && columns <= LANES && a->layout == SN_DENSE;
    const bool is_one_patch = operands->panels == SN_PANELS_NEAR && columns <= PANEL &&
                              operands->k <= SN_CPU_PRODUCT_DEPTH && a->layout == SN_DENSE;
    const int64_t most_rows = is_one_patch ? m : is_narrow ? 2 * ROWS : SN_CPU_PRODUCT_BAND;
    int64_t batch = first_row < m ? 0 : first_row / m, row = first_row - batch * m;
    while (rows > 0) {
        at.first_row = row;
        at.rows = sn_least(sn_least(rows, m - row), most_rows);
        at.a = a->data + batch * a->batch_step + row * a->row_step;
        at.b = b->data + batch * b->batch_step;
        const int64_t batches = is_one_patch && row == 0 && rows >= 2 * m ? rows / m : 1;
        if (is_one_patch)
            multiply_small(operands, &at, batches);
        else
            multiply_band(operands, &at);
        rows -= batches * at.rows;
        at.out += batches * at.rows * at.out_step;
        row += at.rows;
        if (row < m) continue;
        row = 0;
        batch += batches;
    }
}
