// Normal random numbers: the Box-Muller transform of each pair of a stream's words, as engine/kernel.h defines it.
#include "cpu/simd/circular.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/logarithm.h"
#include "cpu/simd/permute.h"
#include "cpu/simd/random.h"

enum {
    STREAMS = BY_WIDTH(1, 2), // that give a fraction its bits
    BATCH = 256,              // the most words that are drawn at a time
    STRIDE = 2 * LANES,       // the numbers that a vector of pairs makes
};

typedef uint32_t batch[STREAMS][BATCH];

// The lowest bits of the first or second word of LANES pairs.
INLINE vreal bits_of(const uint32_t *pairs, bool second, int bits) {
#if NARROW
    const vint a = (vint)load(pairs), b = (vint)load(pairs + LANES);
    const vint words = second ? SHUFFLE(a, b, EVERY_OTHER_LANE, 1) : SHUFFLE(a, b, EVERY_OTHER_LANE, 0);
#else
    const vint words = (vint)load(pairs) >> (second ? 32 : 0);
#endif
    return to_float(words & ((1 << bits) - 1));
}

INLINE vreal fraction_of(batch words, int64_t at, bool second) {
    const vreal high = bits_of(words[0] + at, second, 24) * 0x1p-24F;
    return NARROW ? high : fused(bits_of(words[STREAMS - 1] + at, second, 29), splat(0x1p-53F), high);
}

// With s = 1/2 - turn and t = |s| - 1/4, which are exact, the cosine is sin(2 pi t), and the sine is
// sin(2 pi (1/4 - |t|)) with the sign of s. So neither needs a range reduction.
static void transform(real *numbers, batch words, int64_t count) {
    for (int64_t at = 0; at < count; at += STRIDE) {
        const vreal radius = square_root(-2 * log_of_parts(split_usual(1 - fraction_of(words, at, false))));
        const vreal s = 0.5F - fraction_of(words, at, true), t = magnitude(s) - 0.25F;
        const vreal x = radius * sine_near_zero(2 * PI * t, splat_int(0));
        const vreal y = radius * sine_near_zero(2 * PI * (0.25F - magnitude(t)), (vint)s);
        store(numbers + at, SHUFFLE(x, y, INTERLEAVED_LANE, 0));
        store(numbers + at + LANES, SHUFFLE(x, y, INTERLEAVED_LANE, 1));
    }
}

static sn_stream_name later_stream(sn_stream_name stream, uint32_t by) {
    return (sn_stream_name){stream.seed, stream.number + by};
}

void OF_LEVEL(sn_draw_run_of_normals)(void *to, int64_t count, uint64_t first, sn_stream_name stream) {
    for (int64_t done = 0, taken; done < count; done += taken) {
        // Whole blocks of four words are the quickest to draw.
        const int64_t skipped = (int64_t)((first + done) % 4);
        taken = sn_least(count - done, BATCH - skipped);
        batch words;
        for (uint32_t s = 0; s < STREAMS; s++) {
            const int64_t drawn = sn_padded(skipped + taken, STRIDE);
            OF_NARROW_LEVEL(sn_draw_run_of_words)(words[s], drawn, first + done - skipped, later_stream(stream, s));
        }
        real numbers[BATCH];
        transform(numbers, words, skipped + taken);
        memcpy((real *)to + done, numbers + skipped, taken * LANE_BYTES);
    }
}

void OF_LEVEL(sn_draw_each_normal)(void *to, int64_t count, const uint64_t *positions, sn_stream_name stream) {
    uint64_t of_pairs[STRIDE] = {0};
    for (int64_t i = 0; i < 2 * count; i++) of_pairs[i] = positions[i / 2] / 2 * 2 + i % 2;
    batch words;
    for (uint32_t s = 0; s < STREAMS; s++)
        for (int at = 0; at < STRIDE; at += LANES)
            OF_NARROW_LEVEL(sn_draw_each_word)(words[s] + at, LANES, of_pairs + at, later_stream(stream, s));
    real numbers[STRIDE];
    transform(numbers, words, STRIDE);
    for (int64_t i = 0; i < count; i++) memcpy((real *)to + i, &numbers[2 * i + positions[i] % 2], LANE_BYTES);
}
