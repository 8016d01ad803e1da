// Packing for the dense product.
#include "cpu/product/pack.h"

#include "cpu/copy.h"
#include "cpu/simd/unpack.h"

enum { PANEL = PANEL_VECTORS * LANES };

static sn_cpu_strided block_at(const sn_cpu_operand_view *view, const char *first) {
    return (sn_cpu_strided){first, view->row_step, view->column_step, NULL};
}

#if HAS_PAIRS
enum { HALF = 2, HALVES = SN_VECTOR_BYTES / HALF };

// `least` follows twice the magnitude less 1, in which a zero wraps to the top.
INLINE __m512i note_least(__m512i least, __m512i halves) {
    return _mm512_min_epu16(least, _mm512_add_epi16(_mm512_add_epi16(halves, halves), _mm512_set1_epi16(-1)));
}

INLINE bool is_tiny(__m512i least) {
    enum { BIAS = 127, LEAST_EXPONENT = -56 };
    return _mm512_cmplt_epu16_mask(least, _mm512_set1_epi16(((BIAS + LEAST_EXPONENT) << 8) - 1)) != 0;
}

INLINE __m512i load_halves_up_to(const char *from, int64_t count) {
    return (__m512i)load_part(from, (int)sn_least(count, HALVES) * HALF);
}

bool OF_LEVEL(sn_pack_rows)(const sn_cpu_dense_operands *operands, char *to, int64_t to_step, const char *from,
                            int64_t rows, int64_t depth) {
    int64_t from_step = operands->a.row_step;
    if (operands->a.column_step != HALF) {
        sn_cpu_copy_block(to, to_step, block_at(&operands->a, from), HALF, rows, depth);
        from = to;
        from_step = to_step;
    }
    __m512i least = _mm512_set1_epi16(-1);
    for (int64_t row = 0; row < rows; row++, to += to_step, from += from_step) {
        for (int64_t i = 0; i < depth; i += HALVES) {
            const __m512i halves = load_halves_up_to(from + i * HALF, depth - i);
            prefetch_far((uintptr_t)from + (depth + i) * HALF);
            least = note_least(least, halves);
            store(to + i * HALF, (vreal)halves);
        }
    }
    return is_tiny(least);
}

// Makes words of each two rows.
static bool interleave(char *to, const char *from, int64_t step, int64_t depth, int64_t columns) {
    const __m512i lower = (__m512i)(lane_numbers() * 0x10001 + (HALVES << 16));
    const __m512i upper = (__m512i)((vint)lower + LANES * 0x10001);
    __m512i least = _mm512_set1_epi16(-1);
    for (int64_t row = 0; row < depth; row += 2, from += 2 * step) {
        for (int64_t column = 0; column < columns; column += HALVES) {
            const char *at = from + column * HALF;
            const __m512i even = load_halves_up_to(at, columns - column);
            const __m512i odd = load_halves_up_to(at + step, row + 1 < depth ? columns - column : 0);
            prefetch_far((uintptr_t)at + (uintptr_t)PANEL * HALF);
            prefetch_far((uintptr_t)at + (uintptr_t)PANEL * HALF + step);
            least = note_least(note_least(least, even), odd);
            store(to, (vreal)_mm512_permutex2var_epi16(even, lower, odd));
            to += SN_VECTOR_BYTES;
            if (columns - column <= LANES) break;
            store(to, (vreal)_mm512_permutex2var_epi16(even, upper, odd));
            to += SN_VECTOR_BYTES;
        }
    }
    return is_tiny(least);
}

static bool pack_pairs(const sn_cpu_operand_view *b, char *to, const char *from, int64_t depth, int64_t columns) {
    if (b->column_step == HALF) return interleave(to, from, b->row_step, depth, columns);
    uint16_t rows[2 * SN_CPU_PRODUCT_DEPTH][PANEL];
    sn_cpu_copy_block((char *)rows, sizeof *rows, block_at(b, from), HALF, depth, columns);
    return interleave(to, (const char *)rows, sizeof *rows, depth, columns);
}
#endif

bool OF_LEVEL(sn_pack_piece)(const sn_cpu_dense_operands *operands, char *to, const char *b, int64_t row,
                             int64_t column, int64_t depth, int64_t columns) {
    const char *from = b + row * operands->b.row_step + column * operands->b.column_step;
#if HAS_PAIRS
    if (operands->dtype == SN_BF16) return pack_pairs(&operands->b, to, from, depth, columns);
#endif
    const int64_t row_bytes = sn_padded(columns, LANES) * LANE_BYTES;
    // The padding is never stored, but leftover subnormals in it would be slow to multiply.
    for (int64_t i = 1; columns % LANES && i <= depth; i++) store(to + i * row_bytes - SN_VECTOR_BYTES, splat(0));
    if (operands->b.layout == SN_DENSE) {
        sn_cpu_copy_block(to, row_bytes, block_at(&operands->b, from), LANE_BYTES, depth, columns);
    } else {
        const sn_cpu_packed_block piece = {b, operands->b.layout, row, column};
        OF_LEVEL(sn_unpack_block)(to, row_bytes, piece, depth, columns);
    }
    return false;
}

// A part is the pieces of all panels at one depth, so that b is read along its rows.
void OF_LEVEL(sn_pack_panels)(void *context, int64_t part, __attribute__((unused)) int thread) {
    sn_cpu_dense_operands *operands = context;
    const int64_t per_word = operands->dtype == SN_BF16 ? 2 : 1, words = sn_cpu_words(operands->dtype, operands->k);
    const int64_t word = part * SN_CPU_PACKED_WORDS, first = word * per_word;
    const int64_t depth = sn_least(SN_CPU_PACKED_WORDS * per_word, operands->k - first);
    for (int64_t column = 0; column < operands->n; column += PANEL) {
        const int64_t columns = sn_least(PANEL, operands->n - column);
        char *to = operands->packed + (column * words + word * sn_padded(columns, LANES)) * LANE_BYTES;
        if (OF_LEVEL(sn_pack_piece)(operands, to, operands->b.data, first, column, depth, columns))
            atomic_store(&operands->packed_has_tiny, true);
    }
}
