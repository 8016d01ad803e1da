// Inputs that find faults in elementwise code.
#ifndef TESTS_SUPPORT_SAMPLES_H
#define TESTS_SUPPORT_SAMPLES_H

#include "support/numbers.h"

// Zeros, limits, ties and the places where functions overflow or change method, with both signs, as the dtype holds
// them. `index` is below special_count(dtype).
int64_t special_count(sn_dtype dtype);
number special_value(sn_dtype dtype, int64_t index);

// A value from anywhere in the dtype's range, more often from where functions are hardest.
number sample_value(sn_dtype dtype);

// Every special value, then `samples` samples.
sn_tensor testing_tensor(sn_dtype dtype, int64_t samples);

#endif
