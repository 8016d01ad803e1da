// The step that copies a tile between any two layouts: by a shuffle, by rows, by transposing, or by single elements.
#include "cpu/scalar.h"
#include "cpu/shuffle.h"
#include "cpu/simd/vector.h"

// Shuffles. The portable level has no permutation by a variable.
#if !PORTABLE

INLINE vreal load_bytes(const char *from, int bytes) {
    return __builtin_expect(bytes == SN_VECTOR_BYTES, 1) ? load(from) : load_part(from, bytes);
}

#if AVX512
// Only processors with VBMI permute bytes. The others fetch each pair twice, for its even byte and for its odd one.
INLINE vreal permute_bytes_into(__m512i value, __m512i source, __m512i picks) {
    const __mmask64 wanted = ~_mm512_movepi8_mask(picks), even = UINT64_MAX / 3;
    if (__builtin_cpu_supports("avx512vbmi")) {
        // The intrinsic would need the whole file built for VBMI. Being volatile keeps this behind the test.
        __asm__ volatile("vpermb %2, %1, %0%{%3%}" : "+v"(value) : "v"(picks), "v"(source), "Yk"(wanted));
        return (vreal)value;
    }
    const __m512i own_pair = _mm512_set4_epi32(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
    const __m512i in_pair = own_pair | (picks & _mm512_set1_epi8(1));
    const __m512i for_even = _mm512_permutexvar_epi16(_mm512_srli_epi16(picks, 1), source);
    const __m512i for_odd = _mm512_permutexvar_epi16(_mm512_srli_epi16(picks, 9), source);
    value = _mm512_mask_shuffle_epi8(value, wanted & even, for_even, in_pair);
    return (vreal)_mm512_mask_shuffle_epi8(value, wanted & ~even, for_odd, in_pair);
}

// Takes the elements of `source` that a move picks, and keeps the others of `value`.
INLINE vreal permute_into(vreal value, vreal source, vint picks, int size) {
    if (size == 1) return permute_bytes_into((__m512i)value, (__m512i)source, (__m512i)picks);
    if (size == 2)
        return (vreal)_mm512_mask_permutexvar_epi16((__m512i)value, ~_mm512_movepi16_mask((__m512i)picks),
                                                    _mm512_srli_epi16((__m512i)picks, 1), (__m512i)source);
    return X86(mask_permutexvar)(value, MASK_BITS(~picks), (__m512i)((vnat)picks / LANE_BYTES), source);
}

INLINE void store_some(char *to, vreal value, uint64_t stored, __attribute__((unused)) int size) {
    _mm512_mask_storeu_epi8(to, stored, (__m512i)value);
}
#else
INLINE vreal permute_into(vreal value, vreal source, vint picks, int size) {
    const __m256i bytes = (__m256i)source, which = (__m256i)picks;
    __m256i taken = _mm256_permutevar8x32_epi32(bytes, _mm256_srli_epi32(which, 2));
    if (size < LANE_BYTES) {
        const __m256i lower = _mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x00), which);
        const __m256i upper = _mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x11), which);
        taken = _mm256_blendv_epi8(lower, upper, _mm256_slli_epi16(which, 3));
    }
    return (vreal)_mm256_blendv_epi8(taken, (__m256i)value, which);
}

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
            const vint picks = (vint)load(move->picks);
            const int64_t from_offset = move->from, to_offset = move->to;
            const uint64_t stored = move->stored;
            if (ahead && !reads_in_order)
                UNROLLED for (int k = 0; k < AT_ONCE; k++) prefetch_far((uintptr_t)sources[k] + from_offset + ahead);
            UNROLLED for (int k = 0; k < AT_ONCE; k++) values[k] =
                permute_into(values[k], load_bytes(sources[k] + from_offset, loaded), picks, size);
            if (!stored) continue;
            if (out_ahead)
                UNROLLED for (int k = 0; k < AT_ONCE; k++) prefetch_far((uintptr_t)targets[k] + to_offset + out_ahead);
            UNROLLED for (int k = 0; k < AT_ONCE; k++) store_some(targets[k] + to_offset, values[k], stored, size);
        }
    }
}

// Returns false if the tile is cropped too far for the step's shuffle.
INLINE bool copy_by_shuffle(const sn_cpu_step *step, char *to, const char *from, int64_t rows, int64_t columns,
                            int size) {
    const sn_cpu_shuffle *shuffle = step->shuffle;
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    const bool by_rows = shuffle->items == SN_ITEMS_ROWS;
    const int64_t items = by_rows ? rows : columns, runs = shuffle->items == SN_ITEMS_ELEMENTS ? rows : 1;
    if (items < shuffle->period || runs * items * shuffle->item_length != rows * columns) return false;
    for (int64_t run = 0; run < runs; run++)
        shuffle_run(step, to + run * out->row_step, by_rows ? out->row_step : out->column_step,
                    from + run * in->row_step, by_rows ? in->row_step : in->column_step, items, size);
    return true;
}
#endif

// Rows.

// Each row is contiguous in the source, or one number. All but its first and last stores are aligned.
INLINE void copy_rows(const sn_cpu_step *step, char *to, const char *from, int64_t rows, int64_t bytes, bool repeats) {
    const int64_t to_step = step->out.row_step, from_step = step->in[0].row_step;
    const int64_t ahead = step->ahead, out_ahead = step->out_ahead, last = bytes - SN_VECTOR_BYTES;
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
    if (step->shuffle && SN_CPU_WITH_SIZE(size, ELEMENT_SIZES, copy_by_shuffle, step, to, from, rows, columns)) return;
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
