// Copying by a shuffle: with its moves in registers if they are few, and otherwise from their table.
#include "cpu/simd/shuffle.h"

#include "cpu/scalar.h"

#if !PORTABLE
INLINE vreal load_bytes(const char *from, int bytes) {
    return __builtin_expect(bytes == SN_VECTOR_BYTES, 1) ? load(from) : load_part(from, bytes);
}

#if AVX512
INLINE void store_some(char *to, vreal value, uint64_t stored, __attribute__((unused)) int size) {
    _mm512_mask_storeu_epi8(to, stored, (__m512i)value);
}
#else
INLINE void store_some(char *to, vreal value, uint64_t stored, int size) {
    if (stored == UINT32_MAX) {
        store(to, value);
        return;
    }
    char bytes[sizeof value];
    store(bytes, value);
    while (stored) {
        const int at = __builtin_ctzll(stored);
        memcpy(to + at, bytes + at, size);
        stored = stored >> (at + size) << (at + size);
    }
}
#endif

// From the table, which several periods share a reading of.

// The hardware's own prefetcher joins in only where requests come in the order of their addresses.
INLINE void prefetch_in_order(uintptr_t first, int64_t bytes) {
    const int64_t line = bytes < 0 ? -SN_CPU_LINE : SN_CPU_LINE;
    for (int64_t done = 0; done < llabs(bytes); done += SN_CPU_LINE, first += line) prefetch_far(first);
}

// Copies a run of at least one period. The last periods overlap the ones before.
INLINE void shuffle_run(const sn_cpu_step *step, char *to, int64_t to_step, const char *from, int64_t from_step,
                        int64_t items, int size) {
    enum { AT_ONCE = SN_CPU_PERIODS_AT_ONCE };
    const sn_cpu_shuffle *shuffle = step->shuffle;
    const int64_t period = shuffle->period, ahead = step->ahead, out_ahead = step->out_ahead;
    const int loaded = shuffle->loaded;
    const sn_cpu_move *const end = shuffle->moves + shuffle->move_count;
    const bool reads_in_order = ahead && shuffle->reads_densely;
    const bool quickly = permutes_quickly(size);
    vreal values[AT_ONCE] = {{0}};
    for (int64_t first = 0; first < items; first += AT_ONCE * period) {
        char *targets[AT_ONCE];
        const char *sources[AT_ONCE];
        UNROLLED for (int k = 0; k < AT_ONCE; k++) {
            const int64_t item = sn_least(first + k * period, items - period);
            targets[k] = to + item * to_step;
            sources[k] = from + item * from_step;
        }
        if (reads_in_order) prefetch_in_order((uintptr_t)sources[0] + ahead, AT_ONCE * period * from_step);
        for (const sn_cpu_move *move = shuffle->moves; move < end; move++) {
            const choice taken = choice_of(load(move->picks), size);
            const int64_t from_offset = move->from, to_offset = move->to;
            const uint64_t stored = move->stored;
            if (ahead && !reads_in_order)
                UNROLLED for (int k = 0; k < AT_ONCE; k++) prefetch_far((uintptr_t)sources[k] + from_offset + ahead);
            UNROLLED for (int k = 0; k < AT_ONCE; k++) values[k] =
                permute_into(values[k], load_bytes(sources[k] + from_offset, loaded), taken, size, quickly);
            if (!stored) continue;
            if (out_ahead)
                UNROLLED for (int k = 0; k < AT_ONCE; k++) prefetch_far((uintptr_t)targets[k] + to_offset + out_ahead);
            UNROLLED for (int k = 0; k < AT_ONCE; k++) store_some(targets[k] + to_offset, values[k], stored, size);
        }
    }
}

// From registers. The periods go one after another, which is the order that the hardware's prefetcher follows.

typedef struct held_moves {
    choice taken[SN_CPU_HELD_MOVES];
    int64_t from[SN_CPU_HELD_MOVES], to[SN_CPU_HELD_MOVES];
    uint64_t stored[SN_CPU_HELD_MOVES];
} held_moves;

// The tile as runs of items. Steps are in bytes.
typedef struct runs {
    char *to;
    const char *from;
    int64_t count, to_step, from_step;
    int64_t items, to_item_step, from_item_step;
} runs;

INLINE void shuffle_period(const held_moves *moves, char *to, const char *from, int vectors, int sources, bool shares,
                           int size) {
    vreal value = splat(0), loaded[SN_CPU_HELD_MOVES];
    UNROLLED for (int i = 0; i < vectors * sources; i++) {
        const vreal source = loaded[i] =
            shares && i >= sources ? loaded[i - sources] : in_order(load(from + moves->from[i]));
        value = permute_into(i % sources ? value : source, source, moves->taken[i], size, true);
        if ((i + 1) % sources == 0) store_some(to + moves->to[i], value, moves->stored[i], size);
    }
}

// A period stores `vectors`, and each takes `sources` moves. A run's last period overlaps the one before.
INLINE void shuffle_held(const sn_cpu_step *step, runs r, int vectors, int sources, bool shares, int size) {
    held_moves moves;
    UNROLLED for (int i = 0; i < vectors * sources; i++) {
        const sn_cpu_move *move = &step->shuffle->moves[i];
        moves.taken[i] = choice_of(load(move->picks), size);
        moves.from[i] = move->from;
        moves.to[i] = move->to;
        moves.stored[i] = move->stored;
    }
    const int64_t period = step->shuffle->period, last = r.items - period, ahead = step->ahead,
                  out_ahead = step->out_ahead;
    for (int64_t run = 0; run < r.count; run++, r.to += r.to_step, r.from += r.from_step) {
        for (int64_t item = 0; item < last; item += period) {
            const char *from = r.from + item * r.from_item_step;
            char *to = r.to + item * r.to_item_step;
            if (ahead)
                UNROLLED for (int i = 0; i < vectors * sources; i++)
                    prefetch_far((uintptr_t)from + moves.from[i] + ahead);
            if (out_ahead)
                UNROLLED for (int i = sources - 1; i < vectors * sources; i += sources)
                    prefetch_far((uintptr_t)to + moves.to[i] + out_ahead);
            shuffle_period(&moves, to, from, vectors, sources, shares, size);
        }
        shuffle_period(&moves, r.to + last * r.to_item_step, r.from + last * r.from_item_step, vectors, sources, shares,
                       size);
    }
}

INLINE void shuffle_vectors(const sn_cpu_step *step, runs r, int sources, int size) {
    if (sources > 1 && step->shuffle->shares_loads) {
        shuffle_held(step, r, sources, sources, true, size);
        return;
    }
    switch (step->shuffle->move_count / sources) {
    case 1: shuffle_held(step, r, 1, sources, false, size); break;
    case 2: shuffle_held(step, r, 2, sources, false, size); break;
    case 3: shuffle_held(step, r, 3, sources, false, size); break;
    default:
        if (4 * sources <= SN_CPU_HELD_MOVES) shuffle_held(step, r, 4, sources, false, size);
    }
}

INLINE void shuffle_from_registers(const sn_cpu_step *step, runs r, int size) {
    switch (step->shuffle->held_sources) {
    case 1: shuffle_vectors(step, r, 1, size); break;
    case 2: shuffle_vectors(step, r, 2, size); break;
    default: shuffle_vectors(step, r, 3, size);
    }
}

// Inlined beside the other loops, this one would be short of registers.
static __attribute__((noinline)) void shuffle_from_table(const sn_cpu_step *step, const runs *r) {
    for (int64_t run = 0; run < r->count; run++)
        SN_CPU_WITH_SIZE(step->size, ELEMENT_SIZES, shuffle_run, step, r->to + run * r->to_step, r->to_item_step,
                         r->from + run * r->from_step, r->from_item_step, r->items);
}

// NOLINTNEXTLINE(readability-non-const-parameter)
bool OF_LEVEL(sn_shuffle)(const sn_cpu_step *step, char *to, const char *from, int64_t rows, int64_t columns) {
    const sn_cpu_shuffle *shuffle = step->shuffle;
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    runs r = {to, from, 1, out->row_step, in->row_step, columns, out->column_step, in->column_step};
    if (shuffle->items == SN_ITEMS_ELEMENTS) r.count = rows;
    if (shuffle->items == SN_ITEMS_ROWS) r = (runs){to, from, 1, 0, 0, rows, out->row_step, in->row_step};
    if (r.items < shuffle->period || r.count * r.items * shuffle->item_length != rows * columns) return false;
    if (shuffle->held_sources && permutes_quickly(step->size))
        SN_CPU_WITH_SIZE(step->size, ELEMENT_SIZES, shuffle_from_registers, step, r);
    else
        shuffle_from_table(step, &r);
    return true;
}
#endif
