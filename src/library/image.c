// Padding, cropping, pooling and patches, from windows and reductions. An operand's shape is not known until it is
// planned, so axes count from the last.
#include <inttypes.h>

#include <sinter/image.h>

#include "library/compose.h"
#include "tensor/geometry.h"

enum { CHANNEL = -3, Y = -2, X = -1 };

typedef struct window {
    int64_t ky, kx, stride;
} window;

static sn_status check_window(const char *what, window w, const char *site) {
    bool positive = w.ky > 0 && w.kx > 0 && w.stride > 0;
    if (positive) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, site,
                   "%s: the window %" PRId64 "x%" PRId64 " and the stride %" PRId64 " must be positive", what, w.ky,
                   w.kx, w.stride);
}

static sn_status check_pooling(const char *what, sn_reduction kind, window w, const char *site) {
    if (kind != SN_MAX && kind != SN_SUM && kind != SN_MEAN)
        return sn_fail(SN_ERR_ARGUMENT, site, "%s: the kind must be SN_MAX, SN_SUM or SN_MEAN", what);
    return check_window(what, w, site);
}

// [..., y, x] to [..., row, column, ky, kx]. The first call's new axis moves x to where y was.
static sn_expr windows_of(sn_expr x, window w, const char *site) {
    return sn_windows(sn_windows(x, Y, w.ky, w.stride), Y, w.kx, w.stride);
}

// Pads with what a pooling ignores.
static sn_expr pad_for(sn_reduction kind, sn_expr x, int axis, int64_t before, int64_t after, const char *site) {
    if (kind == SN_MAX) return sn_expr_pad_lowest(x, axis, before, after, site);
    return sn_pad(x, axis, before, after, sn_expr_zero(site));
}

static sn_expr length_of(sn_expr x, int axis, const char *site) {
    return sn_expr_count(x, SN_INTS(axis), site);
}

// The pixels of the image x in the window of each element of `pooled`.
static sn_expr areas_of(sn_expr x, sn_expr pooled, window w, const char *site) {
    sn_expr below = sn_sub(length_of(x, Y, site), sn_mul(sn_index(pooled, Y), w.stride));
    sn_expr beside = sn_sub(length_of(x, X, site), sn_mul(sn_index(pooled, X), w.stride));
    // Each side varies along one axis, so converting it costs less than converting the area would.
    return sn_mul(sn_mul(sn_minimum(below, w.ky), 1.0), sn_minimum(beside, w.kx));
}

sn_expr sn_expr_pad_image(sn_expr x, int64_t py, int64_t px, const char *site) {
    return pad_for(SN_SUM, pad_for(SN_SUM, x, Y, py, py, site), X, px, px, site);
}

sn_expr sn_expr_crop(sn_expr x, int64_t height, int64_t width, int64_t top, int64_t left, const char *site) {
    return sn_narrow(sn_narrow(x, Y, top, height), X, left, width);
}

sn_expr sn_expr_mirror(sn_expr x, const char *site) {
    return sn_flip(x, X);
}

sn_expr sn_expr_pool(sn_reduction kind, sn_expr x, int64_t ky, int64_t kx, int64_t stride, const char *site) {
    window w = {ky, kx, stride};
    sn_status status = check_pooling("pool", kind, w, site);
    if (status != SN_OK) return sn_expr_failed(status);
    return sn_expr_reduce(kind, windows_of(x, w, site), SN_INTS(-2, -1), site);
}

sn_expr sn_expr_pool_to(sn_reduction kind, sn_expr x, int64_t ky, int64_t kx, int64_t stride, int64_t height,
                        int64_t width, const char *site) {
    window w = {ky, kx, stride};
    sn_status status = check_pooling("pool_to", kind, w, site);
    if (status != SN_OK) return sn_expr_failed(status);

    // With this padding, exactly the windows that start inside the image fit.
    sn_expr padded = pad_for(kind, pad_for(kind, x, Y, 0, ky - 1, site), X, 0, kx - 1, site);
    sn_expr all = sn_expr_pool(kind == SN_MAX ? SN_MAX : SN_SUM, padded, ky, kx, stride, site);
    sn_expr pooled = sn_expr_crop(all, height, width, 0, 0, site);
    return kind == SN_MEAN ? sn_div(pooled, areas_of(x, pooled, w, site)) : pooled;
}

// From a value for each window, [..., row, column], to those of the windows over each pixel of x, [..., y, x, :, :].
static sn_expr over_pixels(sn_expr values, sn_expr x, window w, const char *site) {
    sn_expr along_x = sn_expr_unwindow(sn_expand_dims(values, -1), X - 1, w.kx, w.stride, x, X, site);
    return sn_expr_unwindow(sn_expand_dims(along_x, -1), Y - 2, w.ky, w.stride, x, Y, site);
}

sn_expr sn_expr_unpool(sn_reduction kind, sn_expr x, sn_expr pooled, sn_expr gradient, int64_t ky, int64_t kx,
                       int64_t stride, const char *site) {
    window w = {ky, kx, stride};
    sn_status status = check_pooling("unpool", kind, w, site);
    if (status != SN_OK) return sn_expr_failed(status);
    for (int axis = Y; axis <= X; axis++)
        gradient = sn_expr_same_size(gradient, axis, pooled, axis, "unpool: the gradient and the pooled image", site);

    if (kind == SN_MEAN) gradient = sn_div(gradient, areas_of(x, gradient, w, site));
    sn_expr shares = over_pixels(gradient, x, w, site);
    if (kind == SN_MAX) {
        sn_expr pixels = sn_expand_dims(sn_expand_dims(x, -1), -1);
        shares = sn_where(sn_eq(pixels, over_pixels(pooled, x, w, site)), shares, sn_expr_zero(site));
    }
    return sn_sum(shares, -2, -1);
}

sn_expr sn_expr_pool_channels(sn_reduction kind, sn_expr x, int64_t size, const char *site) {
    if (size < 1 || size % 2 == 0)
        return refuse(SN_ERR_ARGUMENT, "pool_channels: the size %" PRId64 " must be odd and positive", size);
    sn_status status = check_pooling("pool_channels", kind, (window){1, 1, 1}, site);
    if (status != SN_OK) return sn_expr_failed(status);

    int64_t reach = size / 2;
    sn_expr neighbours = sn_windows(pad_for(kind, x, CHANNEL, reach, reach, site), CHANNEL, size, 1);
    if (kind != SN_MEAN) return sn_expr_reduce(kind, neighbours, SN_INTS(-1), site);
    sn_expr before = sn_index(x, CHANNEL), after = sn_sub(sn_sub(length_of(x, CHANNEL, site), 1), before);
    return sn_div(sn_sum(neighbours, -1), sn_add(sn_add(sn_minimum(before, reach), sn_minimum(after, reach)), 1));
}

sn_expr sn_expr_patch2col(sn_expr x, int64_t ky, int64_t kx, int64_t stride, const char *site) {
    window w = {ky, kx, stride};
    sn_status status = check_window("patch2col", w, site);
    if (status != SN_OK) return sn_expr_failed(status);

    // However many axes the batch has, none included, it becomes one.
    sn_expr batch = sn_merge_axes(sn_expand_dims(x, CHANNEL - 1), 0, CHANNEL - 1);
    // [n, c, row, column, ky, kx] to [c, ky, kx, n, row, column]
    sn_expr patches = sn_transpose(windows_of(batch, w, site), 1, 4, 5, 0, 2, 3);
    return sn_merge_axes(sn_merge_axes(patches, 3, 5), 0, 2);
}

// Writes the [c, ky, kx, n, row, column] that sn_patch2col joins into a matrix for images of this shape.
static sn_status patch_shape(sn_ints shape, window w, int64_t patches[6], const char *site) {
    SN_TRY(check_window("col2patch", w, site));
    sn_status status = sn_shape_check("col2patch", shape.count, shape.at);
    if (status != SN_OK) return sn_fail_at(status, site);
    const int64_t *end = shape.at + shape.count;
    if (shape.count < 3 || w.ky > end[Y] || w.kx > end[X])
        return sn_fail(SN_ERR_SHAPE, site,
                       "col2patch: %s is not the shape of channels of images of at least %" PRId64 "x%" PRId64,
                       sn_shape_phrase(shape.count, shape.at).text, w.ky, w.kx);

    patches[0] = end[CHANNEL];
    patches[1] = w.ky;
    patches[2] = w.kx;
    patches[3] = sn_shape_count(shape.count - 3, shape.at);
    patches[4] = (end[Y] - w.ky) / w.stride + 1;
    patches[5] = (end[X] - w.kx) / w.stride + 1;
    return SN_OK;
}

sn_expr sn_expr_col2patch(sn_expr matrix, int64_t ky, int64_t kx, int64_t stride, sn_ints shape, const char *site) {
    int64_t sizes[6];
    sn_status status = patch_shape(shape, (window){ky, kx, stride}, sizes, site);
    if (status != SN_OK) return sn_expr_failed(status);
    sn_expr wanted = sn_shaped(sn_shape_count(3, sizes), sn_shape_count(3, sizes + 3));
    for (int axis = 0; axis < 2; axis++)
        matrix = sn_expr_same_size(matrix, axis, wanted, axis, "col2patch: the matrix and the images' patches", site);

    sn_expr images = sn_expr_view(sn_lazy(0), SN_VIEW_BROADCAST, shape, site);
    // [n, c, row, column, ky, kx]
    sn_expr patches = sn_transpose(sn_expr_view(matrix, SN_VIEW_RESHAPE, (sn_ints){sizes, 6}, site), 3, 0, 4, 5, 1, 2);
    sn_expr along_x = sn_expr_unwindow(patches, 3, kx, stride, images, X, site);
    sn_expr shares = sn_expr_unwindow(sn_swapaxes(along_x, 4, 5), 2, ky, stride, images, Y, site);
    return sn_expr_view(sn_sum(shares, 4, 5), SN_VIEW_RESHAPE, shape, site);
}
