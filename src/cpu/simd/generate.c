// Steps that make values up: one number for all, or indices and random numbers from their position.
#include "cpu/simd/convert.h"

#include "cpu/scalar.h"

void OF_LEVEL(sn_index)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *map = &step->in[SN_IN_SOURCE];
    const int64_t first = sn_cpu_position(step->access, frame, step->rank);
    const natural stride = (natural)map->column_step;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        vnat value = (vnat)lane_numbers() * stride + (natural)(first + row * map->row_step);
        for (int64_t column = 0; column < columns; column += LANES, value += stride * LANES) {
            vnat offsets = step->from_columns ? (vnat)load_words(step->from_columns + column, LANES) : (vnat){0};
            store_up_to(to + column * LANE_BYTES, (vreal)(value + offsets), columns - column);
        }
    }
}

#if NARROW
// For at least one vector. All but the first and the last store are aligned, and so must the elements be.
INLINE void fill_row(char *to, int64_t bytes, vreal value) {
    char *last = to + bytes - SN_VECTOR_BYTES;
    store(to, value);
#pragma GCC unroll 4
    for (to += SN_VECTOR_BYTES - (uintptr_t)to % SN_VECTOR_BYTES; to < last; to += SN_VECTOR_BYTES) store(to, value);
    store(last, value);
}

void OF_LEVEL(sn_fill)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    // From here on, memset may write lines without reading them first.
    enum { MEMSET_BYTES = 4096 };
    const char *element = frame->places[step->in[0].place];
    uint8_t pattern[sizeof(uint64_t)];
    for (int i = 0; i < (int)sizeof pattern; i++) pattern[i] = element[i & (step->size - 1)];
    uint64_t word;
    memcpy(&word, pattern, sizeof word);
    const vreal value = (vreal)((vpairs){0} + word);
    const int64_t bytes = columns * step->size;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        if (bytes < SN_VECTOR_BYTES)
            store_part(to, value, (int)bytes);
        else if (bytes >= MEMSET_BYTES && word == pattern[0] * (UINT64_MAX / UINT8_MAX))
            memset(to, pattern[0], bytes);
        else
            fill_row(to, bytes, value);
    }
}

enum { WORDS = 4 };

#define HALF_OF_PRODUCT(lane, half) (((lane) & ~1) + (half) + (lane) % 2 * LANES)

INLINE void multiply(vnat a, uint32_t factor, vnat *low, vnat *high) {
    vnat even = (vnat)multiply_low_words((vpairs)a, factor);
    vnat odd = (vnat)multiply_low_words((vpairs)a >> 32, factor);
    *low = SHUFFLE(even, odd, HALF_OF_PRODUCT, 0);
    *high = SHUFFLE(even, odd, HALF_OF_PRODUCT, 1);
}

// Philox4x32-10 on a block in each lane: `words` holds the counters, and then the results.
INLINE void philox(vnat words[WORDS], uint64_t seed) {
    uint32_t keys[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    UNROLLED for (int round = 0; round < 10; round++) {
        vnat low[2], high[2];
        multiply(words[0], 0xD2511F53, &low[0], &high[0]);
        multiply(words[2], 0xCD9E8D57, &low[1], &high[1]);
        words[0] = high[1] ^ words[1] ^ keys[0];
        words[1] = low[1];
        words[2] = high[0] ^ words[3] ^ keys[1];
        words[3] = low[0];
        keys[0] += 0x9E3779B9;
        keys[1] += 0xBB67AE85;
    }
}

// The words of LANES blocks from `counter` on, in the stream's order.
INLINE void draw_blocks(vnat words[WORDS], uint64_t counter, uint64_t seed, uint32_t stream_number) {
    const uint32_t top_of_counter = UINT32_MAX / WORDS; // positions wrap at 2^64
    words[0] = (vnat)lane_numbers() + (uint32_t)counter;
    words[1] = ((uint32_t)(counter >> 32) - (vnat)(words[0] < (uint32_t)counter)) & top_of_counter;
    words[2] = (vnat){0} + stream_number;
    words[3] = (vnat){0};
    philox(words, seed);
    UNROLLED for (int round = 0; round < 2; round++) {
        const vnat a = words[0], b = words[1], c = words[2], d = words[3];
        words[0] = SHUFFLE(a, c, INTERLEAVED_LANE, 0);
        words[1] = SHUFFLE(a, c, INTERLEAVED_LANE, 1);
        words[2] = SHUFFLE(b, d, INTERLEAVED_LANE, 0);
        words[3] = SHUFFLE(b, d, INTERLEAVED_LANE, 1);
    }
}

// Writes the stream's elements from `first` on, so that a block serves four of them. Each round of Philox waits for the
// last, so long runs take several vectors of blocks at a time.
static void draw_run(char *to, int64_t count, uint64_t first, uint64_t seed, uint32_t stream_number) {
    enum { TOGETHER = AVX512 ? 4 : 2, DRAWN = WORDS * LANES, ALL_DRAWN = TOGETHER * DRAWN };
    while (count > 0) {
        const int64_t skipped = (int64_t)(first % WORDS);
        int64_t taken = ALL_DRAWN;
        if (skipped == 0 && count >= ALL_DRAWN) {
            vnat words[TOGETHER][WORDS];
            UNROLLED for (int64_t k = 0; k < TOGETHER; k++)
                draw_blocks(words[k], first / WORDS + k * LANES, seed, stream_number);
            UNROLLED for (int64_t i = 0; i < ALL_DRAWN / LANES; i++)
                store(to + i * SN_VECTOR_BYTES, (vreal)words[i / WORDS][i % WORDS]);
        } else {
            vnat words[WORDS];
            draw_blocks(words, first / WORDS, seed, stream_number);
            taken = sn_least(count, DRAWN - skipped);
            memcpy(to, (const uint32_t *)words + skipped, taken * LANE_BYTES);
        }
        to += taken * LANE_BYTES;
        first += taken;
        count -= taken;
    }
}

// One word from each of LANES unrelated positions.
static vnat draw_each(const uint64_t positions[LANES], uint64_t seed, uint32_t stream_number) {
    vnat words[WORDS] = {{0}, {0}, (vnat){0} + stream_number, {0}};
    vnat which = {0};
    for (int i = 0; i < LANES; i++) {
        words[0][i] = (uint32_t)(positions[i] / WORDS);
        words[1][i] = (uint32_t)(positions[i] / WORDS >> 32);
        which[i] = positions[i] % WORDS;
    }
    philox(words, seed);
    vnat drawn = {0};
    for (uint32_t word = 0; word < WORDS; word++) drawn |= words[word] & (vnat)(which == word);
    return drawn;
}

void OF_LEVEL(sn_random)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    char *const *places = frame->places;
    const sn_cpu_view *map = &step->in[SN_IN_SOURCE], *shift = &step->in[SN_IN_SHIFT];
    const uint64_t seed = *(const uint64_t *)places[step->in[SN_IN_SEED].place];
    const uint64_t offset = *(const uint64_t *)places[step->in[SN_IN_OFFSET].place];
    const uint32_t stream_number = step->instr->param;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(places, &step->out, row, 0);
        uint64_t first = offset + sn_cpu_position(step->access, frame, step->rank) + row * map->row_step;
        if (map->column_step == 1 && shift->column_step == 0) {
            draw_run(to, columns, first + sn_cpu_shift(step, places, row, 0), seed, stream_number);
            continue;
        }
        for (int64_t column = 0; column < columns; column += LANES) {
            uint64_t positions[LANES] = {0};
            for (int64_t i = column; i < sn_least(columns, column + LANES); i++)
                positions[i - column] = first + sn_cpu_column_offset(step->from_columns, 1, map->column_step, i) +
                                        sn_cpu_shift(step, places, row, i);
            store_up_to(to + column * LANE_BYTES, (vreal)draw_each(positions, seed, stream_number), columns - column);
        }
    }
}
#endif
