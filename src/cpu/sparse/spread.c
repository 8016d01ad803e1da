#include "cpu/sparse/spread.h"

#include <string.h>

#include "base/reals.h"
#include "base/sizes.h"
#include "engine/patterns.h"

// Measured on Zen 4.
enum {
    FEWEST_ENTRIES = 1 << 16, // from which the values do not stay in L2
    ENTRIES_PER_SUM = 6,      // that repay clearing a part's sums and adding them up
    MOST_PARTS = 16,
    GROUP = 8,
};

int64_t sn_cpu_spread_parts(const sn_sparse_product *product, const sn_compressed *s) {
    if (product->n > 1 || !s->transposed || product->values == SN_NONE || s->count < FEWEST_ENTRIES) return 0;
    // The terms are added one after another, which is accurate only in a wider type, or if they are few.
    if (product->dtype == SN_F64 && s->longest > SN_CPU_SPARSE_BLOCK) return 0;
    return sn_least(s->count / (ENTRIES_PER_SUM * s->lines), MOST_PARTS);
}

static inline __attribute__((always_inline)) void add_entries(const sn_cpu_sparse_operands *operands, double *sums,
                                                              int64_t entry, int64_t end, bool is_single) {
    const sn_compressed s = *operands->s->transposed;
    const char *values = operands->values;
    for (int64_t line = sn_line_of(&s, entry); entry < end; line++) {
        const double factor = operands->b ? sn_get_real(operands->b + line * operands->b_step, 0, is_single) : 1;
        const int64_t line_end = sn_least(sn_offset_at(s.offsets, s.wide, line + 1), end);
        // A line's indices differ, so several sums can be read before any is written. One at a time, the processor
        // learns to make each read wait for the write before it.
        for (; entry + GROUP <= line_end; entry += GROUP) {
            double updated[GROUP];
#pragma GCC unroll 8
            for (int i = 0; i < GROUP; i++)
                updated[i] = sums[s.indices[entry + i]] + sn_get_real(values, entry + i, is_single) * factor;
#pragma GCC unroll 8
            for (int i = 0; i < GROUP; i++) sums[s.indices[entry + i]] = updated[i];
        }
        for (; entry < line_end; entry++) sums[s.indices[entry]] += sn_get_real(values, entry, is_single) * factor;
    }
}

void sn_cpu_spread_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    const sn_cpu_spread *spread = context;
    const sn_compressed *s = spread->operands->s;
    const int64_t first = s->count * part / spread->parts, end = s->count * (part + 1) / spread->parts;
    double *sums = memset(spread->sums + part * s->lines, 0, (size_t)s->lines * sizeof *sums);
    if (spread->dtype == SN_F32)
        add_entries(spread->operands, sums, first, end, true);
    else
        add_entries(spread->operands, sums, first, end, false);
}

void sn_cpu_spread_total(const sn_cpu_spread *spread, void *out, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double total = 0;
        for (int64_t part = 0; part < spread->parts; part++)
            total += spread->sums[part * spread->operands->s->lines + first + i];
        sn_put_real(out, i, spread->dtype == SN_F32, total);
    }
}
