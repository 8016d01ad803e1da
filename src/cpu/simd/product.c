// The step that computes a tile of a matrix product, for a chain to finish while it is in the cache.
#include "cpu/simd/vector.h"

enum {
    ROWS = SN_CPU_PRODUCT_ROWS,
    PANEL = PANEL_VECTORS * LANES,
    DEPTH = SN_CPU_PRODUCT_DEPTH,
};

typedef struct piece {
    char *out;
    const char *a;
    const real *b;
    int64_t out_step, a_row_step, a_column_step;
    int64_t rows, depth;
    bool adds; // to what `out` holds
} piece;

// ROWS rows by `vectors` vectors of sums stay in registers. Rows past the last repeat it, and are not stored.
INLINE void multiply_block(const piece *p, int64_t first_row, int vectors) {
    const int64_t rows = p->rows - first_row;
    const char *a[ROWS];
    vreal sums[ROWS][PANEL_VECTORS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
        a[i] = p->a + (first_row + sn_cpu_min(i, rows - 1)) * p->a_row_step;
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = splat(0);
    }
    const real *b = p->b, *end = b + p->depth * vectors * LANES;
    const int64_t a_step = p->a_column_step;
    for (int64_t along = 0; b < end; b += (int64_t)vectors * LANES, along += a_step) {
        vreal row_of_b[PANEL_VECTORS];
        UNROLLED for (int64_t j = 0; j < vectors; j++) row_of_b[j] = load(b + j * LANES);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            const vreal factor = load_number(a[i] + along);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = fused(factor, row_of_b[j], sums[i][j]);
        }
    }
    const bool adds = p->adds;
    const int64_t out_step = p->out_step;
    char *out = p->out + first_row * out_step;
    UNROLLED for (int i = 0; i < ROWS; i++) {
        if (i >= rows) break;
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            char *to = out + i * out_step + j * SN_VECTOR_BYTES;
            store(to, adds ? load(to) + sums[i][j] : sums[i][j]);
        }
    }
}

static void multiply_piece(const piece *p, int vectors) {
    for (int64_t row = 0; row < p->rows; row += ROWS) {
        if (vectors == PANEL_VECTORS)
            multiply_block(p, row, PANEL_VECTORS);
        else if (vectors == 1)
            multiply_block(p, row, 1);
        else if (PANEL_VECTORS > 2 && vectors == 2)
            multiply_block(p, row, PANEL_VECTORS / 2);
        else if (PANEL_VECTORS > 2)
            multiply_block(p, row, PANEL_VECTORS - 1);
    }
}

void OF_LEVEL(sn_multiply)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_factors *factors = frame->factors;
    for (int64_t column = 0; column < columns; column += PANEL) {
        const int vectors = (int)sn_cpu_min(sn_cpu_pieces(columns - column, LANES), PANEL_VECTORS);
        const real *panel = (const real *)factors->panels + (frame->coordinates[1] + column) * factors->k;
        for (int64_t done = 0; done < factors->k; done += DEPTH) {
            const piece p = {
                .out = sn_cpu_at(frame->places, &step->out, 0, column),
                .a = factors->a + frame->coordinates[0] * factors->a_row_step + done * factors->a_column_step,
                .b = panel + done * vectors * LANES,
                .out_step = step->out.row_step,
                .a_row_step = factors->a_row_step,
                .a_column_step = factors->a_column_step,
                .rows = rows,
                .depth = sn_cpu_min(DEPTH, factors->k - done),
                .adds = done > 0,
            };
            multiply_piece(&p, vectors);
        }
    }
}
