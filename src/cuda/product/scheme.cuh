// The ways to multiply float32 on tensor cores, and the rule that picks one. docs/products.md has the argument.

enum sn_scheme {
    SN_F16_2X2,  // two scaled f16 planes of each operand: three products
    SN_BF16_1X3, // A is exact in one bf16 plane: three products
    SN_BF16_3X1, // B is
    SN_BF16_3X3, // three bf16 planes of each: six products
    SN_F64_BITS, // the planes are the halves of each value's bits, and the products are float64
};

// What the first pass learns of an operand. Every word is a maximum, so surveys merge in any order.
enum sn_survey_word {
    SN_LARGEST,      // the bits of the largest magnitude; NaN is above infinity
    SN_SMALLEST,     // the bits of the smallest that is not zero, negated
    SN_BEYOND_BF16,  // not 0 if bf16 cannot hold some value
    SN_HAS_FRACTION, // 0 if all values may be integers
    SN_NEED,         // over the lines of a block that have tiny values: those, plus the values that are not big
    SN_WEAKNESS,     // over the lines of a block that are not all zero: the values that are not strong
};

// A block's largest magnitude is scaled to between 2^14 and 2^15. Two f16 planes hold a tiny value only to within
// 2^-25, which costs less than one float32 rounding of any product of a big value with a strong one.
constexpr int SN_SCALED_EXPONENT = 14;
constexpr float SN_TINY_BELOW = 0x1p-2f, SN_BIG_FROM = 0x1p6f, SN_STRONG_SHARE = 0x1p-7f;

// Within these exponents no plane, scale, product or sum of 2^31 products overflows or is subnormal.
constexpr int SN_VALUE_EXPONENTS = 100, SN_PRODUCT_EXPONENTS = 92;

inline int sn_exponent_of(unsigned magnitude) {
    return (int)(magnitude >> 23) - 127;
}

inline bool sn_range_is_moderate(const unsigned *a, const unsigned *b) {
    int high_a = sn_exponent_of(a[SN_LARGEST]), high_b = sn_exponent_of(b[SN_LARGEST]);
    int low_a = a[SN_SMALLEST] ? sn_exponent_of(-a[SN_SMALLEST]) : 0;
    int low_b = b[SN_SMALLEST] ? sn_exponent_of(-b[SN_SMALLEST]) : 0;
    return max(high_a, high_b) <= SN_VALUE_EXPONENTS && min(low_a, low_b) >= -SN_VALUE_EXPONENTS &&
           high_a + high_b <= SN_PRODUCT_EXPONENTS && low_a + low_b >= -SN_PRODUCT_EXPONENTS;
}

// The cheapest scheme that keeps every promise. `depth` is that of a block.
inline sn_scheme sn_choose_scheme(const unsigned *a, const unsigned *b, unsigned depth) {
    if (!sn_range_is_moderate(a, b)) return SN_F64_BITS;
    if (!a[SN_BEYOND_BF16]) return SN_BF16_1X3;
    if (!b[SN_BEYOND_BF16]) return SN_BF16_3X1;
    if (!a[SN_HAS_FRACTION] && !b[SN_HAS_FRACTION]) return SN_BF16_3X3;
    // By counting alone, each tiny value then has a place in its line where a big value meets a strong one.
    bool tiny_values_are_outweighed = a[SN_NEED] + b[SN_WEAKNESS] <= depth && b[SN_NEED] + a[SN_WEAKNESS] <= depth;
    return tiny_values_are_outweighed ? SN_F16_2X2 : SN_BF16_3X3;
}

constexpr int sn_planes_of_a(int scheme) {
    return scheme == SN_BF16_1X3 ? 1 : scheme == SN_F16_2X2 || scheme == SN_F64_BITS ? 2 : 3;
}

constexpr int sn_planes_of_b(int scheme) {
    return scheme == SN_BF16_3X1 ? 1 : scheme == SN_F16_2X2 || scheme == SN_F64_BITS ? 2 : 3;
}
