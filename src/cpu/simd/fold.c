// The step that ends a reduction along rows: it combines the lanes of each row's vector, for many rows at once.
#include "cpu/simd/arithmetic.h"

#define EVERY_OTHER_LANE(lane, first) (2 * (lane) + (first))

// Each round halves both the vectors and the lanes that a row has in them. Rows past the last repeat it.
INLINE void fold(vreal (*combine)(vreal, vreal, vreal), char *to, const char *from, int64_t rows) {
    for (int64_t first = 0; first < rows; first += LANES) {
        vreal tree[2 * LANES - 1];
        UNROLLED for (int i = 0; i < LANES; i++) tree[i] = load(from + sn_cpu_min(first + i, rows - 1) * SN_CPU_LINE);
        UNROLLED for (int64_t i = 0; i < LANES - 1; i++) {
            const vreal a = tree[2 * i], b = tree[2 * i + 1];
            tree[LANES + i] = combine(SHUFFLE(a, b, EVERY_OTHER_LANE, 0), SHUFFLE(a, b, EVERY_OTHER_LANE, 1), NONE);
        }
        store(to + first * LANE_BYTES, tree[2 * LANES - 2]);
    }
}

#define FOLD_CASE(I, name, identity) \
    case SN_C_##I##ALONG_##name: fold(apply_##I##name, to, from, columns); break;

void OF_LEVEL(sn_fold)(const sn_cpu_step *step, sn_cpu_frame *frame, __attribute__((unused)) int64_t rows,
                       int64_t columns) {
    char *to = frame->places[step->out.place];
    const char *from = frame->places[step->in[0].place];
    switch (step->along) {
        REDUCTIONS(FOLD_CASE)
    default: break;
    }
}
