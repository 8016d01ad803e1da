// A generated kernel's one parameter: a struct that gains a field whenever the generator first names one.
#ifndef SN_CUDA_GENERATE_ARGUMENTS_H
#define SN_CUDA_GENERATE_ARGUMENTS_H

#include "base/dtype.h"
#include "cuda/text.h"

// Where a field's value comes from. All but the first are filled in for each run.
typedef enum sn_origin {
    SN_FROM_STRATEGY, // `value`
    SN_FROM_BUFFER,   // buffers[index], plus `value` bytes
    SN_FROM_PARAM,    // params[index]
    SN_FROM_DIVISOR,  // the multiplier that divides by params[index], if that is 2 or more
    SN_FROM_FAULT,
    SN_FROM_COUNTERS,
    SN_FROM_PARTIALS,
    SN_FROM_LETTERS,
} sn_origin;

typedef struct sn_field {
    sn_origin origin;
    int index;
    int64_t value;
    size_t bytes;    // 4 or 8
    size_t position; // in the struct
} sn_field;

typedef struct sn_arguments {
    sn_text declarations;
    sn_text image;  // the struct's bytes
    sn_text fields; // the array of those sn_fields that a run fills in
} sn_arguments;

// Does nothing if there is a field of that name. Sets the field's position itself.
void sn_arguments_add(sn_arguments *arguments, const char *type, const char *name, sn_field field);

// Pads the image to the struct's size, and fails if memory ran out.
sn_status sn_arguments_finish(sn_arguments *arguments);

// `addresses` has a value for each origin from SN_FROM_FAULT on.
void sn_arguments_fill(sn_arguments *arguments, void *const *buffers, const sn_value *params,
                       const uint64_t *addresses);

void sn_arguments_free(sn_arguments *arguments);

#endif
