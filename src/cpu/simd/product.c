// The step that computes a tile of a matrix product, for a chain to finish while it is in the cache.
#include "cpu/simd/vector.h"

enum {
    ROWS = SN_CPU_PRODUCT_ROWS,
    PANEL = PANEL_VECTORS * LANES,
    DEPTH = SN_CPU_PRODUCT_DEPTH,
};

typedef struct piece {
    char *out;
    const char *a, *b;
    int64_t out_step, a_row_step, a_column_step, b_step;
    int lanes; // that a row of b has in its last vector
    int64_t rows, depth;
    bool adds; // to what `out` holds
} piece;

// ROWS rows by `vectors` vectors of sums stay in registers. Rows past the last repeat it, and are not stored.
INLINE void multiply_block(const piece *p, int64_t first_row, int vectors, int lanes) {
    const int64_t rows = p->rows - first_row;
    const char *a[ROWS];
    vreal sums[ROWS][PANEL_VECTORS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
        a[i] = p->a + (first_row + sn_cpu_min(i, rows - 1)) * p->a_row_step;
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = splat(0);
    }
    const int64_t a_step = p->a_column_step, b_step = p->b_step, end = p->depth * b_step;
    const char *b = p->b;
    for (int64_t in_a = 0, in_b = 0; in_b < end; in_a += a_step, in_b += b_step) {
        vreal row_of_b[PANEL_VECTORS];
        UNROLLED for (int64_t j = 0; j < vectors; j++) row_of_b[j] = load_up_to(b + in_b + j * SN_VECTOR_BYTES, lanes);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            const vreal factor = load_number(a[i] + in_a);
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
        if (p->lanes < LANES)
            multiply_block(p, row, 1, p->lanes);
        else if (vectors == PANEL_VECTORS)
            multiply_block(p, row, PANEL_VECTORS, LANES);
        else if (vectors == 1)
            multiply_block(p, row, 1, LANES);
        else if (PANEL_VECTORS > 2 && vectors == 2)
            multiply_block(p, row, PANEL_VECTORS / 2, LANES);
        else if (PANEL_VECTORS > 2)
            multiply_block(p, row, PANEL_VECTORS - 1, LANES);
    }
}

void OF_LEVEL(sn_multiply)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_factors *factors = frame->factors;
    for (int64_t column = 0; column < columns; column += PANEL) {
        const int vectors = (int)sn_cpu_min(sn_cpu_pieces(columns - column, LANES), PANEL_VECTORS);
        const bool is_packed = factors->b_row_step == 0;
        const int64_t b_step = is_packed ? (int64_t)vectors * SN_VECTOR_BYTES : factors->b_row_step;
        const char *panel = factors->b + (frame->coordinates[1] + column) * (is_packed ? factors->k : 1) * LANE_BYTES;
        for (int64_t done = 0; done < factors->k; done += DEPTH) {
            const piece p = {
                .out = sn_cpu_at(frame->places, &step->out, 0, column),
                .a = factors->a + frame->coordinates[0] * factors->a_row_step + done * factors->a_column_step,
                .b = panel + done * b_step,
                .out_step = step->out.row_step,
                .a_row_step = factors->a_row_step,
                .a_column_step = factors->a_column_step,
                .b_step = b_step,
                .lanes = is_packed ? LANES : (int)sn_cpu_min(columns - column, LANES),
                .rows = rows,
                .depth = sn_cpu_min(DEPTH, factors->k - done),
                .adds = done > 0,
            };
            multiply_piece(&p, vectors);
        }
    }
}
