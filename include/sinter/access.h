// Getting at a tensor's elements, wherever they are: copies between devices, single elements and printing.
#ifndef SINTER_ACCESS_H
#define SINTER_ACCESS_H

#include <stdio.h>

#include <sinter/expr.h>

// dst = src for two tensors on any devices, with any strides and dtypes; src broadcasts to dst. On return a source on
// the host may be reused, and a destination on the host holds the result. Layouts may differ, and then dst takes
// the positions that it stores; but two sparse matrices must list the same entries in the same order.
#define sn_copy(dst, src) sn_tensor_copy(dst, src, SN_HERE)

// Queues dst = src on the thread's stream and does not wait, so the host's side must be left alone until the stream has
// got there. Between the host and a GPU, both must be dense and contiguous, with one shape and dtype; and the driver
// may still wait unless the host's side is pinned. Any other copy is as sn_copy.
#define sn_copy_async(dst, src) sn_tensor_copy_async(dst, src, SN_HERE)

// sn_get(x, &value, index...) reads one element, converted as sn_item does. sn_put(x, value, index...) writes one.
// They take an index for each axis; a negative one counts from the end, and one out of range is SN_ERR_INDEX. Each call
// may be a whole statement, and sn_get waits for a GPU, so move many elements with sn_copy. A position that a
// matrix does not store reads as 0, and cannot be written.
#define sn_get(x, ...) SN_GET_(x, __VA_ARGS__, SN_END)
#define sn_put(x, ...) SN_PUT_(x, __VA_ARGS__, SN_END)

// Writes a tensor as NumPy's print does, and a newline. Above 1000 elements, it shows the first and last three along
// each axis. Floats have as many decimals as identify them, up to eight, and a point whatever the locale. A sparse
// matrix has a line for each entry instead: its position and its value.
#define sn_print(out, x) sn_tensor_print(out, x, SN_HERE)

// The plain functions behind the macros. A trailing SN_END after the indices is ignored.
SN_API SN_CHECKED sn_status sn_tensor_copy(sn_tensor dst, sn_tensor src, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_copy_async(sn_tensor dst, sn_tensor src, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_get(sn_tensor x, void *value, sn_dtype dtype, sn_ints indices, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_put(sn_tensor x, sn_expr value, sn_ints indices, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_print(FILE *out, sn_tensor x, const char *site);

#define SN_GET_(x, value, ...) sn_tensor_get(x, value, SN_DTYPE_AT_(value), SN_INTS(__VA_ARGS__), SN_HERE)
#define SN_PUT_(x, value, ...) sn_tensor_put(x, sn_lazy(value), SN_INTS(__VA_ARGS__), SN_HERE)

#endif
