// The ways to multiply float32 on tensor cores, and the rule that picks one. docs/products.md has the argument.

enum sn_scheme {
    SN_F16_2X2,  // two scaled f16 planes of each operand: three products
    SN_BF16_1X3, // A is exact in one bf16 plane: three products
    SN_BF16_3X1, // B is
    SN_BF16_3X3, // three bf16 planes of each: six products
    SN_F64_BITS, // the planes are the halves of each value's bits, and the products are float64
};

// What the first pass learns of an operand. Every word is a maximum, so surveys merge in any order.
// NaNs are passed over, since in every scheme they reach just the sums that they should.
enum sn_survey_word {
    SN_LARGEST,      // the bits of the largest finite magnitude
    SN_SMALLEST,     // the bits of the smallest that is not zero, negated
    SN_BEYOND_BF16,  // not 0 if bf16 cannot hold some value
    SN_HAS_INFINITY, // not 0 if some value is infinite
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

// Where smaller values or products occur, bf16 planes are lifted by this power of two. Every plane is then normal, and
// what a product loses to underflow is far below the least float once the lift is undone.
constexpr int SN_LIFT = 32;

inline float sn_power_of_two(int exponent) {
    return __int_as_float((exponent + 127) << 23);
}

inline int sn_exponent_of(unsigned magnitude) {
    return (int)(magnitude >> 23) - 127;
}

struct sn_verdict {
    sn_scheme scheme;
    int lift_a, lift_b;
};

// The cheapest scheme for operands whose range suits it. `depth` is that of a block.
inline sn_scheme sn_cheapest_scheme(const unsigned *a, const unsigned *b, unsigned depth, bool lifted) {
    if (!a[SN_BEYOND_BF16] && !a[SN_HAS_INFINITY]) return SN_BF16_1X3;
    if (!b[SN_BEYOND_BF16] && !b[SN_HAS_INFINITY]) return SN_BF16_3X1;
    if (lifted || a[SN_HAS_INFINITY] || b[SN_HAS_INFINITY]) return SN_BF16_3X3;
    if (!a[SN_HAS_FRACTION] && !b[SN_HAS_FRACTION]) return SN_BF16_3X3;
    // By counting alone, each tiny value then has a place in its line where a big value meets a strong one.
    bool tiny_values_are_outweighed = a[SN_NEED] + b[SN_WEAKNESS] <= depth && b[SN_NEED] + a[SN_WEAKNESS] <= depth;
    return tiny_values_are_outweighed ? SN_F16_2X2 : SN_BF16_3X3;
}

inline sn_verdict sn_judge(const unsigned *a, const unsigned *b, unsigned depth) {
    int low_a = a[SN_SMALLEST] ? sn_exponent_of(-a[SN_SMALLEST]) : 0;
    int low_b = b[SN_SMALLEST] ? sn_exponent_of(-b[SN_SMALLEST]) : 0;
    bool lifted = min(low_a, low_b) < -SN_VALUE_EXPONENTS || low_a + low_b < -SN_PRODUCT_EXPONENTS;
    // Then at least one operand is this low.
    int lift_a = lifted && low_a < -SN_PRODUCT_EXPONENTS / 2 ? SN_LIFT : 0;
    int lift_b = lifted && low_b < -SN_PRODUCT_EXPONENTS / 2 ? SN_LIFT : 0;
    int high_a = sn_exponent_of(a[SN_LARGEST]) + lift_a, high_b = sn_exponent_of(b[SN_LARGEST]) + lift_b;
    if (max(high_a, high_b) > SN_VALUE_EXPONENTS || high_a + high_b > SN_PRODUCT_EXPONENTS) return {SN_F64_BITS, 0, 0};
    return {sn_cheapest_scheme(a, b, depth, lifted), lift_a, lift_b};
}

constexpr int sn_planes_of_a(int scheme) {
    return scheme == SN_BF16_1X3 ? 1 : scheme == SN_F16_2X2 || scheme == SN_F64_BITS ? 2 : 3;
}

constexpr int sn_planes_of_b(int scheme) {
    return scheme == SN_BF16_3X1 ? 1 : scheme == SN_F16_2X2 || scheme == SN_F64_BITS ? 2 : 3;
}
