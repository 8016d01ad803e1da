// Both directions multiply by a power of ten that is held to 128 bits, and keep a margin for the bits that it lacks.
#include "io/decimal.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

__extension__ typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -330, HIGHEST_POWER = 324 };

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

enum { MOST_DIGITS = 19, MOST_EXPONENT_DIGITS = 4 };

// Gives the bits of the nearest double, unless that is in doubt. With `cut`, digits after the 19th have been dropped.
static bool round_to_double(decimal number, bool cut, uint64_t *bits) {
    *bits = 0;
    if (number.digits == 0) return true;
    if (number.exponent < LOWEST_POWER || number.exponent > DBL_MAX_10_EXP) return false;
    int zeros = __builtin_clzll(number.digits);
    uint64_t product = (uint64_t)((number.digits << zeros) * (power_bits(number.exponent) >> 64) >> 64);

    // The exact product is larger by less than this. A 19th digit is worth at most 16 once it has been shifted.
    uint64_t doubt = cut ? 18 : 2;
    int spare = 10 + (int)(product >> 63);
    uint64_t half = UINT64_C(1) << (spare - 1), rest = product & (2 * half - 1);
    int biased = log2_of_power(number.exponent) + 1 - zeros + spare + 1075;
    if (half - rest < doubt || biased < 1 || biased > 2045) return false;
    // The mantissa's leading bit adds one to the exponent.
    *bits = ((uint64_t)(biased - 1) << 52) + (product >> spare) + (rest > half);
    return true;
}

// Takes the first 19 digits that count, and returns how many more there are.
static int keep_leading_digits(const char *text, const char *end, uint64_t *digits) {
    int dropped = 0;
    for (*digits = 0; text < end; text++) {
        if (*text == '.') continue;
        if (*digits < UINT64_C(1000000000000000000))
            *digits = *digits * 10 + (uint64_t)(*text - '0');
        else
            dropped++;
    }
    return dropped;
}

const char *sn_parse_real(const char *text, double *value) {
    decimal number = {0};
    const char *first = sn_after_sign(text), *at = first + 1;
    // Most numbers have one digit before the point. Guessing so lets the processor go on to the fraction at once.
    if (*first >= '0' && *first <= '9' && *at == '.')
        number.digits = (uint64_t)(*first - '0');
    else
        at = sn_parse_digits(first, &number.digits);
    ptrdiff_t count = at - first;
    if (*at == '.') {
        const char *fraction = at + 1;
        at = sn_parse_digits(fraction, &number.digits);
        number.exponent = (int)(fraction - at);
        count += at - fraction;
    }
    if (count == 0) return NULL;
    int dropped = count > MOST_DIGITS ? keep_leading_digits(first, at, &number.digits) : 0;
    number.exponent += dropped;

    if (*at == 'e' || *at == 'E') {
        const char *sign = at + 1, *start = sn_after_sign(sign);
        uint64_t exponent = 0;
        at = sn_parse_digits(start, &exponent);
        if (at == start || at - start > MOST_EXPONENT_DIGITS) return NULL;
        number.exponent += *sign == '-' ? -(int)exponent : (int)exponent;
    }
    uint64_t bits;
    if (!round_to_double(number, dropped > 0, &bits)) return NULL;
    bits |= (uint64_t)(*text == '-') << 63;
    memcpy(value, &bits, sizeof bits);
    return at;
}

// Formatting.

enum { EIGHT_DIGITS = 100000000 };

// The reverse of sn_join_digits. Each product and shift divides every part of the word, by 100 and then by 10.
static inline uint64_t split_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - 10 * tens) << 8;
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

    uint64_t tens = whole / 10 * 10, past_ten = (whole - tens) << POINT | fraction >> (64 - POINT);
    uint64_t reach = high >> (64 - POINT + 1 - shift);
    reach -= reach >> 24; // far more than the error here, or in rounding to a double on the way to an f32
    uint64_t digits = whole + (fraction >> 63);
    digits = past_ten < reach ? tens : digits;
    digits = (UINT64_C(10) << POINT) - past_ten < reach ? tens + 10 : digits;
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
    static const uint64_t tens[REAL_DIGITS + 1] = {1,
                                                   10,
                                                   100,
                                                   1000,
                                                   10000,
                                                   100000,
                                                   1000000,
                                                   10000000,
                                                   100000000,
                                                   1000000000,
                                                   10000000000,
                                                   100000000000,
                                                   1000000000000,
                                                   10000000000000,
                                                   100000000000000,
                                                   1000000000000000,
                                                   10000000000000000,
                                                   100000000000000000};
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
