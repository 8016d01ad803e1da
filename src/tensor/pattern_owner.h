// Making, sharing and reading patterns, for the code that owns sparse matrices.
#ifndef SN_TENSOR_PATTERN_OWNER_H
#define SN_TENSOR_PATTERN_OWNER_H

#include "engine/patterns.h"
#include "tensor/pattern.h"

// Fails if the device cannot be used, or cannot be waited for. It comes before any work on a new pattern's arrays.
sn_status sn_pattern_can_be_made(sn_device device);

// Each of these makes a pattern with one reference.
// Validates the fields of `given` up to `indices`. Its arrays are on the device, and stay the caller's. `line` is "row"
// or "column", for messages.
sn_status sn_pattern_borrow(const sn_compressed *given, sn_device device, const char *line, sn_pattern **pattern);
// Takes over all but the values of arrays that have been surveyed, and whose `repeats` is exact.
sn_status sn_pattern_adopt(sn_sparse_arrays *arrays, sn_pattern **pattern);

// A reference to the pattern itself if it is on the device and owns its arrays, or else to a copy there.
sn_status sn_pattern_share(sn_pattern *pattern, sn_device device, sn_pattern **shared);
sn_status sn_pattern_release(sn_pattern *pattern);

// The fields up to `indices`, with the arrays on the host. A GPU's pattern copies them there once, and keeps them.
sn_status sn_pattern_on_host(sn_pattern *pattern, const sn_compressed **host);

// Finds whether two patterns list the same entries in the same order.
sn_status sn_pattern_equal(sn_pattern *a, sn_pattern *b, bool *equal);

// The pattern's arrays on its device, which stay its own. They have no values.
sn_sparse_arrays sn_pattern_arrays(const sn_pattern *pattern);

// Gives a matrix that is only described the arrays that an engine has made, on any device. What is left of them is
// still for sn_sparse_arrays_free.
sn_status sn_sparse_adopt(sn_tensor *matrix, sn_sparse_arrays *arrays);

#endif
