// The RANDOM instruction. random.c draws words in 32-bit lanes, and normal.c makes normal numbers of them in either.
#ifndef SN_CPU_SIMD_RANDOM_H
#define SN_CPU_SIMD_RANDOM_H

#include "cpu/simd/vector.h"

#define OF_NARROW_LEVEL(name) PASTE(name##_, SN_LEVEL, _, 32)

typedef struct sn_stream_name {
    uint64_t seed;
    uint32_t number;
} sn_stream_name;

// Each writes `count` elements of a stream: those from `first` on, or those at up to LANES unrelated positions.
typedef void sn_run_drawer(void *to, int64_t count, uint64_t first, sn_stream_name stream);
typedef void sn_each_drawer(void *to, int64_t count, const uint64_t *positions, sn_stream_name stream);

sn_run_drawer OF_NARROW_LEVEL(sn_draw_run_of_words), OF_LEVEL(sn_draw_run_of_normals);
sn_each_drawer OF_NARROW_LEVEL(sn_draw_each_word), OF_LEVEL(sn_draw_each_normal);

#endif
