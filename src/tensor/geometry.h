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

// Checks a rank, and that the sizes are not negative and within SN_MAX_ELEMENTS. A failure sets a message that starts
// with `what`, with no call site.
sn_status sn_shape_check(const char *what, int rank, const int64_t *shape);

// The elements in a shape that has passed that check.
static inline int64_t sn_shape_count(int rank, const int64_t *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= shape[axis];
    return count;
}

// A list without the SN_END that may close it.
static inline sn_ints sn_ints_trimmed(sn_ints list) {
    if (list.count > 0 && list.at && list.at[list.count - 1] == SN_END) list.count--;
    return list;
}

// Whether the elements follow each other in row-major order, without gaps.
bool sn_tensor_is_contiguous(const sn_tensor *tensor);

// Copies a checked shape, and writes its row-major strides.
void sn_shape_lay_out(int rank, const int64_t *given, int64_t *shape, int64_t *strides);

// Row-major, at offset 0.
sn_geometry sn_geometry_contiguous(int rank, const int64_t *shape);

// Applies a view. A failure sets a message such as "slice: axis 3 is out of range for a 4x5 operand", with no call
// site, and leaves the geometry unspecified. But for RESHAPE and MERGE, the new offset and strides are linear in the
// old ones whatever they are, and success depends on the shape alone. Those two fail with SN_ERR_ARGUMENT exactly when
// the shape fits and the strides do not, which never happens to a contiguous geometry.
sn_status sn_geometry_view(sn_geometry *geometry, sn_view_kind kind, sn_ints arguments);

// Gives the geometry a checked shape with as many elements, or leaves it alone if its strides cannot express that.
bool sn_geometry_reshape(sn_geometry *geometry, int rank, const int64_t *shape);

// For messages: "64x32", "7", or "a scalar"; and "the CPU" or "GPU 0".
typedef struct sn_phrase {
    char text[SN_MAX_RANK * 21];
} sn_phrase;
sn_phrase sn_shape_phrase(int rank, const int64_t *shape);
sn_phrase sn_device_phrase(sn_device device);

#endif
