// New tensors with values in them. Each owns its memory, for sn_free; a failure gives a tensor that carries it.
#ifndef SINTER_CREATE_H
#define SINTER_CREATE_H

#include <sinter/run.h>
#include <sinter/storage.h>

// sn_zeros(device, dtype, size...), and so on. sn_full's value is any operand that broadcasts to the shape.
#define sn_zeros(device, ...) sn_new(device, __VA_ARGS__)
#define sn_ones(device, ...) sn_full(1, device, __VA_ARGS__)
#define sn_full(value, device, ...) sn_tensor_filled_(sn_empty(device, __VA_ARGS__), sn_lazy(value), SN_HERE)

// Sets every element of an existing tensor or view. Gives a status.
#define sn_fill(dst, value) sn_assign(dst, value)

// The integers from `start` to before `stop`, converted to the dtype; and the n by n identity matrix.
#define sn_new_arange(device, dtype, start, stop, step) sn_tensor_arange(device, dtype, start, stop, step, SN_HERE)
#define sn_identity(device, dtype, n) sn_tensor_identity(device, dtype, n, SN_HERE)

// Computes an expression into a tensor of its own shape, dtype, layout and device (the CPU, if it reads no tensor).
#define sn_eval(e) sn_tensor_eval(sn_lazy(e), SN_HERE)

// A copy of a tensor in its own layout, on its own device or another. A sparse one has the same pattern.
#define sn_clone(x) sn_eval(x)
#define sn_clone_to(x, device) sn_tensor_clone(x, device, SN_HERE)

// A row-major copy of a tensor of any layout.
#define sn_to_dense(x) sn_tensor_to_dense(x, SN_HERE)

// The plain functions behind the macros.
SN_API sn_tensor sn_tensor_arange(sn_device device, sn_dtype dtype, int64_t start, int64_t stop, int64_t step,
                                  const char *site);
SN_API sn_tensor sn_tensor_identity(sn_device device, sn_dtype dtype, int64_t n, const char *site);
SN_API sn_tensor sn_tensor_eval(sn_expr e, const char *site);
SN_API sn_tensor sn_tensor_clone(sn_tensor x, sn_device device, const char *site);
SN_API sn_tensor sn_tensor_to_dense(sn_tensor x, const char *site);
// Assigns `value` to a tensor that has just been made, and frees it if that fails.
SN_API sn_tensor sn_tensor_filled_(sn_tensor fresh, sn_expr value, const char *site);

#endif
