// The instructions are spelled in assembly, since GCC's intrinsics do not say which memory they read.
#include "cpu/product/amx.h"

#include <cpuid.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIDE = 16, TILE_ROW_BYTES = 64, TILES = 8 };
_Static_assert(SN_CPU_PRODUCT_BAND % SIDE == 0, "a band is whole tiles");

static bool is_usable;

static void ask_for_tiles(void) {
    enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned eax, ebx, ecx, edx;
    is_usable = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (edx & AMX_BF16) && (edx & AMX_TILE) &&
                syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

bool sn_cpu_has_amx(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_tiles);
    return is_usable;
}

#define CLEAR(tile) __asm__ volatile("tilezero %%tmm" #tile ::)
#define LOAD(tile, from, step) __asm__ volatile("tileloadd (%0,%1), %%tmm" #tile ::"r"(from), "r"(step) : "memory")
#define STORE(tile, to, step) __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" ::"r"(to), "r"(step) : "memory")
#define MULTIPLY_ADD(sum, a, b) __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sum ::)
#define EACH_TILE(value) \
    { value, value, value, value, value, value, value, value }

static void configure_tiles(void) {
    static const struct {
        uint8_t palette, first_row, reserved[14];
        uint16_t row_bytes[2 * TILES];
        uint8_t rows[2 * TILES];
    } whole = {.palette = 1, .row_bytes = EACH_TILE(TILE_ROW_BYTES), .rows = EACH_TILE(SIDE)};
    __asm__ volatile("ldtilecfg %0" ::"m"(whole));
}

// Tiles 0 to 3 hold up to two by two tiles of sums, 4 and 5 those of a, and 6 and 7 those of b. `last_of_b` stands for
// the rows of b that do not fill a tile.
static void multiply_square(float (*sums)[SN_CPU_AMX_COLUMNS], const sn_cpu_amx_operands *p, const char *last_of_b,
                            int64_t row, int64_t column) {
    const bool is_tall = p->rows - row > SIDE, is_wide = p->columns - column > SIDE;
    const int64_t a_step = p->a_step, b_step = p->b_step, sums_step = sizeof *sums;
    CLEAR(0);
    CLEAR(1);
    CLEAR(2);
    CLEAR(3);
    for (int64_t word = 0; word < p->words; word += SIDE) {
        const char *a = p->a + row * a_step + word * sizeof(float);
        const char *b = (word + SIDE <= p->words ? p->b + word * b_step : last_of_b) + column * sizeof(float);
        LOAD(4, a, a_step);
        LOAD(6, b, b_step);
        MULTIPLY_ADD(0, 4, 6);
        if (is_wide) {
            LOAD(7, b + TILE_ROW_BYTES, b_step);
            MULTIPLY_ADD(1, 4, 7);
        }
        if (!is_tall) continue;
        LOAD(5, a + SIDE * a_step, a_step);
        MULTIPLY_ADD(2, 5, 6);
        if (is_wide) MULTIPLY_ADD(3, 5, 7);
    }
    STORE(0, &sums[row][column], sums_step);
    if (is_wide) STORE(1, &sums[row][column + SIDE], sums_step);
    if (is_tall) STORE(2, &sums[row + SIDE][column], sums_step);
    if (is_tall && is_wide) STORE(3, &sums[row + SIDE][column + SIDE], sums_step);
}

void sn_cpu_amx_multiply(float sums[SN_CPU_PRODUCT_BAND][SN_CPU_AMX_COLUMNS], const sn_cpu_amx_operands *operands) {
    // What follows b may be anything, and 0 times that need not be 0.
    _Alignas(SN_CPU_LINE) char last_of_b[SIDE * sizeof *sums];
    const int64_t rest = operands->words % SIDE, step = operands->b_step;
    if (rest) {
        memcpy(last_of_b, operands->b + (operands->words - rest) * step, rest * step);
        memset(last_of_b + rest * step, 0, (SIDE - rest) * step);
    }
    configure_tiles();
    for (int64_t column = 0; column < operands->columns; column += INT64_C(2) * SIDE)
        for (int64_t row = 0; row < operands->rows; row += INT64_C(2) * SIDE)
            multiply_square(sums, operands, last_of_b, row, column);
    // The system need not save tiles that have been released.
    __asm__ volatile("tilerelease");
}
