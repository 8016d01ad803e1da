// Shapes and strides apart from memory. Views of tensors and views of expressions both come from here.
#ifndef SN_TENSOR_GEOMETRY_H
#define SN_TENSOR_GEOMETRY_H

#include <sinter/view.h>

typedef struct sn_geometry {
    int rank;
    int64_t offset; // in elements, as are the strides
    int64_t shape[SN_MAX_RANK], strides[SN_MAX_RANK];
} sn_geometry;

// The most elements in a tensor or an expression, not counting axes of size 0. Byte counts then fit 63 bits.
#define SN_MAX_ELEMENTS (INT64_C(1) << 56)

// Row-major, at offset 0.
sn_geometry sn_geometry_contiguous(int rank, const int64_t *shape);

// Applies a view. A failure sets a message such as "slice: axis 3 is out of range for a 4x5 operand", with no call
// site, and leaves the geometry unspecified. But for RESHAPE and MERGE, the new offset and strides are linear in the
// old ones whatever they are, and success depends on the shape alone. Those two fail with SN_ERR_ARGUMENT exactly when
// the shape fits and the strides do not, which never happens to a contiguous geometry.
sn_status sn_geometry_view(sn_geometry *geometry, sn_view_kind kind, sn_ints arguments);

// For messages: "64x32", "7", or "a scalar"; and "the CPU" or "GPU 0".
typedef struct sn_phrase {
    char text[SN_MAX_RANK * 21];
} sn_phrase;
sn_phrase sn_shape_phrase(int rank, const int64_t *shape);
sn_phrase sn_device_phrase(sn_device device);

#endif
