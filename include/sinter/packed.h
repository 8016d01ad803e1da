// Packed matrices: f32 or f64, square, and stored as the n * (n + 1) / 2 values of one triangle. The layout is
// SN_PACKED (symmetric), SN_PACKED_LOWER or SN_PACKED_UPPER; tensor.h gives the order of the values.
//
// They are operands and destinations like any other. A destination is computed at its stored positions only.
#ifndef SINTER_PACKED_H
#define SINTER_PACKED_H

#include <sinter/expr.h>
#include <sinter/storage.h>

// sn_new_packed(device, dtype, layout, n) owns zeroed memory, and sn_empty_packed unwritten memory.
#define sn_new_packed(...) sn_tensor_make_packed(SN_MEMORY_ZEROED, __VA_ARGS__, SN_HERE)
#define sn_empty_packed(...) sn_tensor_make_packed(SN_MEMORY_UNWRITTEN, __VA_ARGS__, SN_HERE)
#define sn_placeholder_packed(...) sn_tensor_make_packed(SN_MEMORY_NONE, __VA_ARGS__, SN_HERE)

// sn_wrap_packed(data, device, dtype, layout, n) borrows memory, as sn_wrap does.
#define sn_wrap_packed(data, ...) sn_wrap_packed_(data, SN_POINTEE_(data), __VA_ARGS__, SN_HERE)

// A copy, for sn_free, of the triangle of a square matrix that the layout stores: for SN_PACKED, the lower one.
#define sn_to_packed(x, layout) sn_tensor_to_packed(x, layout, SN_HERE)

// A view of the same values under another packed layout.
#define sn_packed_as(P, layout) sn_tensor_packed_as(P, layout, SN_HERE)

// The diagonal, as a vector to read or to assign to. It touches no other value.
#define sn_packed_diagonal(P) sn_expr_packed_diagonal(P, SN_HERE)

// Makes P the identity matrix.
#define sn_packed_set_unit(P) sn_tensor_packed_set_unit(P, SN_HERE)

// Replaces *P, which must own its memory, by a matrix of n rows with the same leading block and zeros elsewhere. The
// old memory is freed. A failure leaves *P as it was.
#define sn_packed_resize(P, n) sn_tensor_packed_resize(P, n, SN_HERE)

// The plain functions behind the macros.
SN_API sn_tensor sn_tensor_make_packed(sn_memory memory, sn_device device, sn_dtype dtype, sn_layout layout, int64_t n,
                                       const char *site);
SN_API sn_tensor sn_tensor_to_packed(sn_tensor x, sn_layout layout, const char *site);
SN_API sn_tensor sn_tensor_packed_as(sn_tensor p, sn_layout layout, const char *site);
SN_API sn_expr sn_expr_packed_diagonal(sn_tensor p, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_packed_set_unit(sn_tensor p, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_packed_resize(sn_tensor *p, int64_t n, const char *site);
SN_API sn_tensor sn_wrap_packed_(const void *data, int pointee, sn_device device, sn_dtype dtype, sn_layout layout,
                                 int64_t n, const char *site);

#endif
