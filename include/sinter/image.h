// Operations on images, whose last axes are [channel, y, x]; any axes before those are a batch.
//
// Each is a short expression over views and reductions, so it copies nothing and may stand anywhere in a tree.
// Windows are ky by kx, and start at multiples of `stride` along both axes.
#ifndef SINTER_IMAGE_H
#define SINTER_IMAGE_H

#include <sinter/reduce.h>

// py rows of zeros above and below, and px columns on each side.
#define sn_pad_image(x, py, px) sn_expr_pad_image(sn_lazy(x), py, px, SN_HERE)

// The height by width window in the middle (rounded towards the origin), or at a corner. It must fit.
#define sn_crop(x, height, width) sn_crop_at(x, height, width, SN_END, SN_END)
#define sn_crop_at(x, height, width, top, left) sn_expr_crop(sn_lazy(x), height, width, top, left, SN_HERE)

// Exchanges left and right.
#define sn_mirror(x) sn_expr_mirror(sn_lazy(x), SN_HERE)

// SN_MAX, SN_SUM or SN_MEAN over each window that fits in the image.
#define sn_pool(kind, x, ky, kx, stride) sn_expr_pool(kind, sn_lazy(x), ky, kx, stride, SN_HERE)

// The same over height by width windows, which must start inside the image and are cut off at its edge. A mean counts
// only the pixels inside.
#define sn_pool_to(kind, x, ky, kx, stride, height, width) \
    sn_expr_pool_to(kind, sn_lazy(x), ky, kx, stride, height, width, SN_HERE)

// The gradient for x, from what either pooling gave and the gradient for that. With SN_MAX, every pixel that equals its
// window's maximum gets the window's whole gradient. The other kinds use only the shapes of x and `pooled`.
#define sn_unpool(kind, x, pooled, gradient, ky, kx, stride) \
    sn_expr_unpool(kind, sn_lazy(x), sn_lazy(pooled), sn_lazy(gradient), ky, kx, stride, SN_HERE)

// SN_MAX, SN_SUM or SN_MEAN over the `size` channels around each, as far as they exist. The size is odd.
#define sn_pool_channels(kind, x, size) sn_expr_pool_channels(kind, sn_lazy(x), size, SN_HERE)

// A matrix with a column for each window of each image, and a row for each channel and position in a window:
//   M[(c*ky + u)*kx + v, (n*rows + i)*columns + j] = x[n, c, i*stride + u, j*stride + v]
#define sn_patch2col(x, ky, kx, stride) sn_expr_patch2col(sn_lazy(x), ky, kx, stride, SN_HERE)

// sn_col2patch(M, ky, kx, stride, size...) is its adjoint, for images of that shape: what overlaps adds up, and a pixel
// in no window is 0.
#define sn_col2patch(matrix, ky, kx, stride, ...) \
    sn_expr_col2patch(sn_lazy(matrix), ky, kx, stride, SN_INTS(__VA_ARGS__), SN_HERE)

// The plain functions behind the macros.
SN_API sn_expr sn_expr_pad_image(sn_expr x, int64_t py, int64_t px, const char *site);
SN_API sn_expr sn_expr_crop(sn_expr x, int64_t height, int64_t width, int64_t top, int64_t left, const char *site);
SN_API sn_expr sn_expr_mirror(sn_expr x, const char *site);
SN_API sn_expr sn_expr_pool(sn_reduction kind, sn_expr x, int64_t ky, int64_t kx, int64_t stride, const char *site);
SN_API sn_expr sn_expr_pool_to(sn_reduction kind, sn_expr x, int64_t ky, int64_t kx, int64_t stride, int64_t height,
                               int64_t width, const char *site);
SN_API sn_expr sn_expr_unpool(sn_reduction kind, sn_expr x, sn_expr pooled, sn_expr gradient, int64_t ky, int64_t kx,
                              int64_t stride, const char *site);
SN_API sn_expr sn_expr_pool_channels(sn_reduction kind, sn_expr x, int64_t size, const char *site);
SN_API sn_expr sn_expr_patch2col(sn_expr x, int64_t ky, int64_t kx, int64_t stride, const char *site);
SN_API sn_expr sn_expr_col2patch(sn_expr matrix, int64_t ky, int64_t kx, int64_t stride, sn_ints shape,
                                 const char *site);

#endif
