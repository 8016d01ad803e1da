// The step that draws random numbers, and the words of Philox4x32-10 from which they come.
#include "cpu/simd/random.h"

#include "cpu/scalar.h"

#if NARROW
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
INLINE void draw_blocks(vnat words[WORDS], uint64_t counter, sn_stream_name stream) {
    const uint32_t top_of_counter = UINT32_MAX / WORDS; // positions wrap at 2^64
    words[0] = (vnat)lane_numbers() + (uint32_t)counter;
    words[1] = ((uint32_t)(counter >> 32) - (vnat)(words[0] < (uint32_t)counter)) & top_of_counter;
    words[2] = (vnat){0} + stream.number;
    words[3] = (vnat){0};
    philox(words, stream.seed);
    UNROLLED for (int round = 0; round < 2; round++) {
        const vnat a = words[0], b = words[1], c = words[2], d = words[3];
        words[0] = SHUFFLE(a, c, INTERLEAVED_LANE, 0);
        words[1] = SHUFFLE(a, c, INTERLEAVED_LANE, 1);
        words[2] = SHUFFLE(b, d, INTERLEAVED_LANE, 0);
        words[3] = SHUFFLE(b, d, INTERLEAVED_LANE, 1);
    }
}

// A block serves four words. Each round of Philox waits for the last, so long runs take several vectors of blocks at a
// time.
void OF_LEVEL(sn_draw_run_of_words)(void *start, int64_t count, uint64_t first, sn_stream_name stream) {
    enum { TOGETHER = AVX512 ? 4 : 2, DRAWN = WORDS * LANES, ALL_DRAWN = TOGETHER * DRAWN };
    char *to = start;
    while (count > 0) {
        const int64_t skipped = (int64_t)(first % WORDS);
        int64_t taken = ALL_DRAWN;
        if (skipped == 0 && count >= ALL_DRAWN) {
            vnat words[TOGETHER][WORDS];
            UNROLLED for (int64_t k = 0; k < TOGETHER; k++) draw_blocks(words[k], first / WORDS + k * LANES, stream);
            UNROLLED for (int64_t i = 0; i < ALL_DRAWN / LANES; i++)
                store(to + i * SN_VECTOR_BYTES, (vreal)words[i / WORDS][i % WORDS]);
        } else {
            vnat words[WORDS];
            draw_blocks(words, first / WORDS, stream);
            taken = sn_least(count, DRAWN - skipped);
            memcpy(to, (const uint32_t *)words + skipped, taken * LANE_BYTES);
        }
        to += taken * LANE_BYTES;
        first += taken;
        count -= taken;
    }
}

void OF_LEVEL(sn_draw_each_word)(void *to, int64_t count, const uint64_t *positions, sn_stream_name stream) {
    vnat words[WORDS] = {{0}, {0}, (vnat){0} + stream.number, {0}};
    vnat which = {0};
    for (int64_t i = 0; i < count; i++) {
        words[0][i] = (uint32_t)(positions[i] / WORDS);
        words[1][i] = (uint32_t)(positions[i] / WORDS >> 32);
        which[i] = positions[i] % WORDS;
    }
    philox(words, stream.seed);
    vnat drawn = {0};
    for (uint32_t word = 0; word < WORDS; word++) drawn |= words[word] & (vnat)(which == word);
    store_up_to(to, (vreal)drawn, count);
}
#endif

void OF_LEVEL(sn_random)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    char *const *places = frame->places;
    const sn_cpu_view *map = &step->in[SN_IN_SOURCE], *shift = &step->in[SN_IN_SHIFT];
    const sn_stream_name stream = {*(const uint64_t *)places[step->in[SN_IN_SEED].place], step->instr->param};
    const uint64_t offset = *(const uint64_t *)places[step->in[SN_IN_OFFSET].place];
    const bool is_normal = sn_is_float(step->instr->type);
    sn_run_drawer *draw_run = is_normal ? OF_LEVEL(sn_draw_run_of_normals) : OF_NARROW_LEVEL(sn_draw_run_of_words);
    sn_each_drawer *draw_each = is_normal ? OF_LEVEL(sn_draw_each_normal) : OF_NARROW_LEVEL(sn_draw_each_word);
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(places, &step->out, row, 0);
        uint64_t first = offset + sn_cpu_position(step->access, frame, step->rank) + row * map->row_step;
        if (map->column_step == 1 && shift->column_step == 0) {
            draw_run(to, columns, first + sn_cpu_shift(step, places, row, 0), stream);
            continue;
        }
        for (int64_t column = 0; column < columns; column += LANES) {
            const int64_t count = sn_least(columns - column, LANES);
            uint64_t positions[LANES];
            for (int64_t i = column; i < column + count; i++)
                positions[i - column] = first + sn_cpu_column_offset(step->from_columns, 1, map->column_step, i) +
                                        sn_cpu_shift(step, places, row, i);
            draw_each(to + column * LANE_BYTES, count, positions, stream);
        }
    }
}
