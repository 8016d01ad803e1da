// Choosing the SIMD level.
#include "cpu/level.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "engine/engine.h"

extern const sn_cpu_lanes sn_lanes_portable_32, sn_lanes_portable_64;
const sn_cpu_level sn_cpu_portable = {"portable", &sn_lanes_portable_32, &sn_lanes_portable_64};

enum { MAX_LEVELS = 3 };

// Lists the levels that this processor can run, the best first.
static int list_levels(const sn_cpu_level *levels[MAX_LEVELS]) {
    int count = 0;
#ifdef __x86_64__
    extern const sn_cpu_lanes sn_lanes_avx512_32, sn_lanes_avx512_64, sn_lanes_avx2_32, sn_lanes_avx2_64;
    static const sn_cpu_level avx512 = {"avx512", &sn_lanes_avx512_32, &sn_lanes_avx512_64};
    static const sn_cpu_level avx2 = {"avx2", &sn_lanes_avx2_32, &sn_lanes_avx2_64};
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        levels[count++] = &avx512;
    // Every processor that has these two has F16C.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) levels[count++] = &avx2;
#endif
    levels[count++] = &sn_cpu_portable;
    return count;
}

// The level of this name, or NULL. A NULL name gives the best.
static const sn_cpu_level *find_level(const char *name) {
    const sn_cpu_level *levels[MAX_LEVELS];
    int count = list_levels(levels);
    for (int i = 0; i < count; i++)
        if (!name || strcmp(name, levels[i]->name) == 0) return levels[i];
    return NULL;
}

static const sn_cpu_level *_Atomic current;

const sn_cpu_level *sn_cpu_current_level(void) {
    const sn_cpu_level *level = atomic_load(&current);
    if (level) return level;
    const sn_cpu_level *wanted = find_level(getenv("SINTER_SIMD"));
    // Another thread may have set a level meanwhile, which stands.
    atomic_compare_exchange_strong(&current, &level, wanted ? wanted : find_level(NULL));
    return atomic_load(&current);
}

sn_status sn_set_simd(const char *level) {
    if (!level) return sn_fail(SN_ERR_ARGUMENT, NULL, "sn_set_simd: the level is NULL");
    const sn_cpu_level *found = find_level(level);
    if (!found)
        return sn_fail(
            SN_ERR_ARGUMENT, NULL,
            "sn_set_simd: this processor has no level \"%.32s\": of avx512, avx2 and portable, its best is %s", level,
            find_level(NULL)->name);
    if (atomic_exchange(&current, found) != found) atomic_fetch_add(&sn_engine_epoch, 1);
    return SN_OK;
}

const char *sn_simd(void) {
    return sn_cpu_current_level()->name;
}
