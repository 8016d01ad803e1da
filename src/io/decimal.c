// Both directions multiply by a power of ten that is held to 128 bits, and keep a margin for the bits that it lacks.
#include "io/decimal.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "base/characters.h"

__extension__ typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -330, HIGHEST_POWER = 324 };

static const uint64_t tens[] = {(uint64_t)1e0,  (uint64_t)1e1,  (uint64_t)1e2,  (uint64_t)1e3,  (uint64_t)1e4,
                                (uint64_t)1e5,  (uint64_t)1e6,  (uint64_t)1e7,  (uint64_t)1e8,  (uint64_t)1e9,
                                (uint64_t)1e10, (uint64_t)1e11, (uint64_t)1e12, (uint64_t)1e13, (uint64_t)1e14,
                                (uint64_t)1e15, (uint64_t)1e16, (uint64_t)1e17, (uint64_t)1e18};

// The leading bits of each power of ten, rounded down. The power is about bits * 2^(log2_of_power(exponent) - 127).
static uint128 powers[HIGHEST_POWER - LOWEST_POWER + 1];

static uint128 power_bits(int exponent) {
    return powers[exponent - LOWEST_POWER];
}

// Both are rounded down, and exact over the range of doubles.
static int log2_of_power(int exponent_of_ten) {
    return exponent_of_ten * 217706 >> 16;
}

static int log10_of_power(int exponent_of_two) {
    return exponent_of_two * 315653 >> 20;
}

// An integer with room for 128 bits more than 5^330 has. A power of ten has the leading bits of that power of five.
enum { LIMBS = 30 };
typedef struct big {
    uint32_t limbs[LIMBS]; // the highest first
} big;

// The number has at least five limbs.
static uint128 leading_bits(const big *number) {
    const uint32_t *limb = number->limbs;
    while (*limb == 0) limb++;
    uint128 bits = 0;
    for (int i = 0; i < 4; i++) bits = bits << 32 | limb[i];
    int zeros = __builtin_clz(*limb);
    return bits << zeros | (uint64_t)limb[4] << zeros >> 32;
}

static void fill_powers(void) {
    big product = {.limbs[LIMBS - 5] = 1}, quotient = {.limbs[0] = UINT32_C(1) << 31};
    for (int exponent = 0; exponent <= HIGHEST_POWER; exponent++) {
        powers[exponent - LOWEST_POWER] = leading_bits(&product);
        uint64_t carry = 0;
        for (int i = LIMBS - 1; i >= 0; i--, carry >>= 32) {
            carry += (uint64_t)product.limbs[i] * 5;
            product.limbs[i] = (uint32_t)carry;
        }
    }
    for (int exponent = -1; exponent >= LOWEST_POWER; exponent--) {
        uint64_t rest = 0;
        for (int i = 0; i < LIMBS; i++, rest %= 5) {
            rest = rest << 32 | quotient.limbs[i];
            quotient.limbs[i] = (uint32_t)(rest / 5);
        }
        powers[exponent - LOWEST_POWER] = leading_bits(&quotient);
    }
}

void sn_decimal_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_powers);
}

// digits * 10^exponent
typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

// Parsing.

enum { MOST_DIGITS = 19, HUGE_EXPONENT = 10000 };

// Gives the bits of the nearest double, unless that is in doubt. With `cut`, digits after the 19th have been dropped.
static inline bool round_to_double(decimal number, bool cut, uint64_t *bits) {
    *bits = 0;
    if (number.digits == 0) return true;
    if (number.exponent < LOWEST_POWER || number.exponent > DBL_MAX_10_EXP) return false;
    int zeros = __builtin_clzll(number.digits);
    uint64_t product = (uint64_t)((number.digits << zeros) * (power_bits(number.exponent) >> 64) >> 64);

    int top = (int)(product >> 63);
    product <<= 1 - top;

    // The exact product is larger by less than this. A 19th digit is worth at most 32 after both shifts.
    const uint64_t doubt = cut ? 36 : 4, spare = 64 - DBL_MANT_DIG, half = 1 << (spare - 1),
                   rest = product % (2 * half);
    int biased = log2_of_power(number.exponent) - zeros + top + 63 + 1023;
    if (half - rest < doubt || biased < 1 || biased > 2045) return false;
    // The mantissa's leading bit adds one to the exponent.
    *bits = ((uint64_t)(biased - 1) << 52) + (product >> spare) + (rest > half);
    return true;
}

#ifdef __x86_64__
// Most numbers are a digit, a point and 2 to 18 more digits. This parses those as if zeros made them all 18, without
// branching on the length, which varies from number to number. It returns NULL for others.
static inline const char *parse_usual_mantissa(const char *text, decimal *number) {
    static const int8_t masks[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    if (!sn_is_digit(text[0]) || text[1] != '.' || !sn_is_digit(text[2]) || !sn_is_digit(text[3])) return NULL;
    __m128i rest = _mm_sub_epi8(_mm_loadu_si128((const void *)(text + 4)), _mm_set1_epi8('0'));
    __m128i are_digits = _mm_cmpeq_epi8(_mm_min_epu8(rest, _mm_set1_epi8(9)), rest);
    int count = __builtin_ctz(~(unsigned)_mm_movemask_epi8(are_digits));
    if (sn_is_digit(text[4 + count])) return NULL;
    rest = _mm_and_si128(rest, _mm_loadu_si128((const void *)(masks + 16 - count)));
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(rest, _mm_set1_epi16(1 + (10 << 8))), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(100 + (1 << 16)));
    __m128i eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(10000 + (1 << 16)));
    uint64_t both = (uint64_t)_mm_cvtsi128_si64(eights);
    int first_three = (text[0] - '0') * 100 + (text[2] - '0') * 10 + (text[3] - '0');
    *number = (decimal){(uint64_t)first_three * tens[16] + (uint32_t)both * tens[8] + (both >> 32), -18};
    return text + 4 + count;
}
#endif

// Takes the first 19 digits that count, and returns how many more there are.
static int keep_leading_digits(const char *text, const char *end, uint64_t *digits) {
    int dropped = 0;
    for (*digits = 0; text < end; text++) {
        if (*text == '.') continue;
        if (*digits < tens[MOST_DIGITS - 1])
            *digits = *digits * 10 + (uint64_t)(*text - '0');
        else
            dropped++;
    }
    return dropped;
}

// Parses what follows the mantissa, which ends at `at`.
static inline __attribute__((always_inline)) const char *finish_real(const char *at, bool negative, decimal number,
                                                                     bool cut, double *value) {
    if (*at == 'e' || *at == 'E') {
        const char *sign = at + 1, *start = sn_after_sign(sign);
        int exponent = 0;
        for (at = start; sn_is_digit(*at) && exponent < HUGE_EXPONENT; at++) exponent = 10 * exponent + (*at - '0');
        if (at == start || exponent >= HUGE_EXPONENT) return NULL;
        number.exponent += *sign == '-' ? -exponent : exponent;
    }
    uint64_t bits;
    if (!round_to_double(number, cut, &bits)) return NULL;
    bits |= (uint64_t)negative << 63;
    memcpy(value, &bits, sizeof bits);
    return at;
}

static __attribute__((noinline)) const char *parse_any_real(const char *text, double *value) {
    decimal number = {0};
    const char *first = sn_after_sign(text), *point = sn_parse_digits(first, &number.digits);
    const char *fraction = point + (*point == '.'),
               *end = *point == '.' ? sn_parse_digits(fraction, &number.digits) : point;
    ptrdiff_t count = (point - first) + (end - fraction);
    int dropped = count > MOST_DIGITS ? keep_leading_digits(first, end, &number.digits) : 0;
    number.exponent = dropped - (int)(end - fraction);
    return count > 0 ? finish_real(end, *text == '-', number, dropped > 0, value) : NULL;
}

const char *sn_parse_real(const char *text, double *value) {
#ifdef __x86_64__
    decimal number;
    const char *end = parse_usual_mantissa(sn_after_sign(text), &number);
    if (end) return finish_real(end, *text == '-', number, false, value);
#endif
    return parse_any_real(text, value);
}

// Formatting.

enum { EIGHT_DIGITS = 100000000 };

// The reverse of sn_join_digits. Each product and shift divides every part of the word, by 100 and then by 10.
static inline uint64_t split_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t firsts = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return firsts | (pairs - 10 * firsts) << 8;
}

static inline void store_digits(char *out, uint64_t digits) {
    uint64_t word = htole64(digits | SN_EACH_BYTE('0'));
    memcpy(out, &word, sizeof word);
}

// For a value below 10^8.
static inline char *format_short(char *out, uint64_t value) {
    uint64_t digits = split_digits(value);
    int zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    store_digits(out, digits >> 8 * zeros);
    return out + 8 - zeros;
}

static char *format_unsigned(char *out, uint64_t value) {
    if (value < EIGHT_DIGITS) return format_short(out, value);
    out = format_unsigned(out, value / EIGHT_DIGITS);
    store_digits(out, split_digits(value % EIGHT_DIGITS));
    return out + 8;
}

char *sn_format_integer(char *out, int64_t value) {
    *out = '-';
    return format_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

// Finds digits that are nearer to mantissa * 2^exponent than half of 2^exponent. They may end in zeros.
//
// The number is scaled by the power of ten that makes this reach from 0.5 to 5. Its nearest integer is then always
// close enough, and at most one multiple of ten is, which is the shortest answer.
static inline decimal shortest_decimal(uint64_t mantissa, int exponent) {
    enum { POINT = 60 }; // the bits in the fractions of `past_ten` and `reach`
    int scale = log10_of_power(exponent), shift = exponent + log2_of_power(-scale) + 1;
    uint128 power = power_bits(-scale);
    uint64_t high = (uint64_t)(power >> 64), low = (uint64_t)power, shifted = mantissa << shift;
    uint128 scaled = (uint128)shifted * high + ((uint128)shifted * low >> 64);
    uint64_t whole = (uint64_t)(scaled >> 64), fraction = (uint64_t)scaled;

    uint64_t below = whole / 10 * 10, past_ten = (whole - below) << POINT | fraction >> (64 - POINT);
    uint64_t reach = high >> (64 - POINT + 1 - shift);
    reach -= reach >> 24; // far more than the error here, or in rounding to a double on the way to an f32
    uint64_t digits = whole + (fraction >> 63);
    digits = past_ten < reach ? below : digits;
    digits = (UINT64_C(10) << POINT) - past_ten < reach ? below + 10 : digits;
    return (decimal){digits, scale};
}

// For a finite value above 0.
static inline decimal decimal_of(double value, sn_dtype dtype) {
    int places = dtype == SN_F32 ? FLT_MANT_DIG - 1 : DBL_MANT_DIG - 1;
    int lowest = (dtype == SN_F32 ? FLT_MIN_EXP : DBL_MIN_EXP) - 1 - places;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == SN_F32) {
        float narrow = (float)value;
        uint32_t narrow_bits;
        memcpy(&narrow_bits, &narrow, sizeof narrow_bits);
        bits = narrow_bits;
    }
    uint64_t one = UINT64_C(1) << places, mantissa = bits & (one - 1);
    int biased = (int)(bits >> places), exponent = lowest;
    if (biased > 0) {
        mantissa |= one;
        exponent += biased - 1;
    }
    // Below a power of two the values are twice as close.
    int closer = mantissa == one && biased > 1;
    return shortest_decimal(mantissa << closer, exponent - closer);
}

// A decimal's digits. `count` leaves out the zeros at the end.
enum { REAL_DIGITS = 17 };
typedef struct figures {
    char first;
    uint128 rest; // a digit a byte, from the lowest
    int count;
    int exponent; // of the first
} figures;

static inline figures figures_of(decimal number) {
    int length = log10_of_power(64 - __builtin_clzll(number.digits));
    length += number.digits >= tens[length];
    uint64_t all = number.digits * tens[REAL_DIGITS - length], nine = all / EIGHT_DIGITS;
    uint64_t early = split_digits(nine % EIGHT_DIGITS), late = all % EIGHT_DIGITS;
    late = late ? split_digits(late) : 0;
    int zero_bits = late ? __builtin_clzll(late) : early ? 64 + __builtin_clzll(early) : 128;
    return (figures){.first = (char)('0' + nine / EIGHT_DIGITS),
                     .rest = (uint128)late << 64 | early,
                     .count = REAL_DIGITS - zero_bits / 8,
                     .exponent = number.exponent + length - 1};
}

static inline void store_sixteen(char *out, uint128 digits) {
    store_digits(out, (uint64_t)digits);
    store_digits(out + 8, (uint64_t)(digits >> 64));
}

// Writes all the figures, with a point after `whole` of them unless nothing would follow it.
static inline char *format_with_point(char *out, const figures *f, int whole) {
    *out = f->first;
    store_sixteen(out + 1, f->rest);
    if (f->count <= whole) return out + whole;
    out[whole] = '.';
    store_sixteen(out + whole + 1, f->rest >> 8 * (whole - 1));
    return out + f->count + 1;
}

static char *format_exponent(char *out, int exponent) {
    int size = exponent < 0 ? -exponent : exponent;
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    *out = '0';
    return format_short(out + (size < 10), (uint64_t)size);
}

char *sn_format_real(char *out, double value, sn_dtype dtype) {
    if (isnan(value)) return mempcpy(out, "nan", 3);
    *out = '-';
    out += signbit(value) != 0;
    if (isinf(value)) return mempcpy(out, "inf", 3);
    if (value == 0) return mempcpy(out, "0", 1);

    // Kaldi's precision, and the most that every double keeps.
    int precision = dtype == SN_F32 ? 7 : DBL_DIG;
    figures f = figures_of(decimal_of(fabs(value), dtype));
    if (f.exponent < -4 || (f.exponent >= precision && f.exponent >= f.count))
        return format_exponent(format_with_point(out, &f, 1), f.exponent);
    if (f.exponent >= 0) return format_with_point(out, &f, f.exponent + 1);
    memcpy(out, "0.000", sizeof "0.000");
    return format_with_point(out + 1 - f.exponent, &f, f.count);
}
