// The step that copies a tile between any two layouts: by a shuffle, by rows, by transposing, or by single elements.
#include "cpu/scalar.h"
#include "cpu/simd/shuffle.h"

// Rows.

// Each row is contiguous in the source, or one number. All but its first and last stores are aligned.
INLINE void copy_rows(const sn_cpu_step *step, char *to, const char *from, int64_t rows, int64_t bytes, bool repeats) {
    const int64_t to_step = step->out.row_step, from_step = step->in[0].row_step;
    const int64_t ahead = step->ahead, out_ahead = step->out_ahead, last = bytes - SN_VECTOR_BYTES;
    if (rows == 1 && bytes >= SN_CPU_LONG_RUN && !repeats && !ahead && !out_ahead) {
        memmove(to, from, bytes);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *target = to + row * to_step;
        const char *source = from + row * from_step;
        if (ahead) prefetch_far((uintptr_t)source + ahead);
        if (last < 0) {
            store_part(target, repeats ? load_number(source) : load_part(source, (int)bytes), (int)bytes);
            continue;
        }
        const vreal first = repeats ? load_number(source) : load(source);
        store(target, first);
        int64_t at = SN_VECTOR_BYTES - (int64_t)((uintptr_t)target % SN_VECTOR_BYTES);
        for (; at < last; at += SN_VECTOR_BYTES) {
            if (ahead) prefetch_far((uintptr_t)source + at + ahead);
            if (out_ahead) prefetch_far((uintptr_t)target + at + out_ahead);
            store(target + at, repeats ? first : load(source + at));
        }
        if (last > 0) store(target + last, repeats ? first : load(source + last));
    }
}

// Transposing. A block is SN_CPU_PIECE bytes from each of as many lines as a vector has elements. The loads put the
// pieces side by side, so the shuffles stay within pieces, where they are cheap.

enum { PIECE = SN_CPU_PIECE, PIECES = SN_VECTOR_BYTES / PIECE };

// Gives `value` a piece from memory as its number `which`. The first piece starts it afresh.
INLINE vreal load_piece(__attribute__((unused)) vreal value, __attribute__((unused)) int which, const char *from) {
#if PORTABLE
    return load(from);
#else
    __m128i piece;
    memcpy(&piece, from, PIECE);
#if AVX512
    const __m512i old = (__m512i)value;
    return (vreal)(which == 0   ? _mm512_castsi128_si512(piece)
                   : which == 1 ? _mm512_inserti32x4(old, piece, 1)
                   : which == 2 ? _mm512_inserti32x4(old, piece, 2)
                                : _mm512_inserti32x4(old, piece, 3));
#else
    return (vreal)(which == 0 ? _mm256_castsi128_si256(piece) : _mm256_inserti128_si256((__m256i)value, piece, 1));
#endif
#endif
}

#if AVX512
#define UNPACK(half, bits) (vreal) PASTE(_mm512_unpack, half, _epi, bits)((__m512i)a, (__m512i)b)
#elif AVX2
#define UNPACK(half, bits) (vreal) PASTE(_mm256_unpack, half, _epi, bits)((__m256i)a, (__m256i)b)
#endif

// Takes elements from a and b in turn, out of the lower or the upper half of each piece.
INLINE vreal interleave(vreal a, vreal b, bool upper, __attribute__((unused)) int size) {
#if PORTABLE
    return upper ? SHUFFLE(a, b, INTERLEAVED_LANE, 1) : SHUFFLE(a, b, INTERLEAVED_LANE, 0);
#else
    if (size == 1) return upper ? UNPACK(hi, 8) : UNPACK(lo, 8);
    if (size == 2) return upper ? UNPACK(hi, 16) : UNPACK(lo, 16);
    return upper ? UNPACK(hi, SN_LANE_BITS) : UNPACK(lo, SN_LANE_BITS);
#endif
}

// Transposes `blocks` that follow one another, and writes `bytes` of each line. Left alone, GCC would keep the offsets
// of the source's lines in vector registers.
INLINE void transpose_blocks(char *to, int64_t to_step, const char *from, const volatile int64_t *offsets, int blocks,
                             int bytes, int size) {
    const int count = PIECE / size;
    vreal loaded[PIECES][PIECE], next[PIECE];
    UNROLLED for (int piece = 0; piece < PIECES; piece++) {
        UNROLLED for (int i = 0; i < count; i++) {
            const char *line = from + offsets[piece * count + i];
            UNROLLED for (int64_t block = 0; block < blocks; block++) loaded[block][i] =
                load_piece(piece ? loaded[block][i] : splat(0), piece, line + block * PIECE);
        }
    }
    UNROLLED for (int block = 0; block < blocks; block++, to += count * to_step) {
        vreal *now = loaded[block];
        UNROLLED for (int round = 0; round < __builtin_ctz(count); round++) {
            UNROLLED for (int i = 0; i < count; i++) next[i] =
                interleave(now[i / 2], now[(i + count) / 2], i % 2, size);
            UNROLLED for (int i = 0; i < count; i++) now[i] = next[i];
        }
        if (bytes == SN_VECTOR_BYTES)
            UNROLLED for (int i = 0; i < count; i++) store(to + i * to_step, now[i]);
        else
            UNROLLED for (int i = 0; i < count; i++) store_part(to + i * to_step, now[i], bytes);
    }
}

// Transposes one vector's worth of lines. Where the registers allow, it takes a whole vector from each at once, for
// lines that are a power of two apart do not stay in L1 together.
INLINE void transpose_lines(const sn_cpu_step *step, char *to, int64_t to_step, const char *from,
                            const int64_t *offsets, int64_t lines, int64_t length, int size) {
    const int64_t count = PIECE / size, ahead = step->ahead, out_ahead = step->out_ahead;
    for (int64_t done = 0; done < length;) {
        const int64_t at = sn_least(done, length - count);
        const bool is_wide = size == LANE_BYTES && length - done >= LANES;
        const int64_t taken = is_wide ? LANES : count;
        if (ahead && done * size % SN_CPU_LINE == 0)
            for (int i = 0; i < lines; i++) prefetch_far((uintptr_t)from + offsets[i] + at * size + ahead);
        for (int i = 0; out_ahead && i < taken; i++) prefetch_far((uintptr_t)to + (at + i) * to_step + out_ahead);
        if (is_wide)
            transpose_blocks(to + at * to_step, to_step, from + at * size, offsets, PIECES, (int)lines * size, size);
        else
            transpose_blocks(to + at * to_step, to_step, from + at * size, offsets, 1, (int)lines * size, size);
        done += taken;
    }
}

// The source has `lines` runs of `length` elements, which is at least a piece. The last blocks overlap the ones before.
INLINE void transpose(const sn_cpu_step *step, char *to, int64_t to_step, const char *from, int64_t from_step,
                      int64_t lines, int64_t length, int size) {
    const int64_t block_lines = sn_least(lines, SN_VECTOR_BYTES / size);
    const int32_t *table = step->from_columns;
    int64_t offsets[SN_VECTOR_BYTES];
    for (int i = 0; i < SN_VECTOR_BYTES / size; i++) offsets[i] = i < block_lines ? i * from_step : 0;
    for (int64_t first = 0; first < lines; first += block_lines) {
        const int64_t line = sn_least(first, lines - block_lines);
        const char *sources = from + line * from_step;
        for (int i = 0; table && i < block_lines; i++) offsets[i] = (int64_t)table[line + i] * size;
        transpose_lines(step, to + line * size, to_step, sources, offsets, block_lines, length, size);
    }
}

void OF_LEVEL(sn_copy)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    char *to = frame->places[out->place];
    const char *from = frame->places[in->place];
    const int size = step->size;
#if !PORTABLE
    if (step->shuffle && OF_LEVEL(sn_shuffle)(step, to, from, rows, columns)) return;
#endif
    const bool to_rows = out->column_step == size;
    const int64_t lines = to_rows ? columns : rows, length = to_rows ? rows : columns;
    // Only AVX-512 has a quick way to move part of a vector.
    const int64_t fewest_bytes = AVX512 ? 0 : SN_VECTOR_BYTES;
    if (sn_cpu_copies_rows(step) && columns * size >= fewest_bytes)
        in->column_step ? copy_rows(step, to, from, rows, columns * size, false)
                        : copy_rows(step, to, from, rows, columns * size, true);
    else if (sn_cpu_transposes(step, rows, columns) && lines * size >= fewest_bytes &&
             (!PORTABLE || size == LANE_BYTES))
        SN_CPU_WITH_SIZE(size, ELEMENT_SIZES, transpose, step, to, to_rows ? out->row_step : out->column_step, from,
                         to_rows ? in->column_step : in->row_step, lines, length);
    else
        sn_cpu_copy_elements(step, frame, rows, columns);
}
