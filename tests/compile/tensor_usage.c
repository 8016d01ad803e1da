// Uses the macros that make and read tensors, the library functions and the user's own ops. It must compile silently as
// C11 and as C++17.
#include <math.h>

#include <sinter/sinter.h>

SN_UNARY_OP(softsign, x / (1 + fabs((double)x)));
SN_BINARY_OP(larger, fmax((double)x, y));
SN_TERNARY_OP(never_used, (T)0.5 * z);

sn_status use_tensors(const uint16_t *halves, void *bytes, const int64_t *shape, size_t count);
sn_status use_library(sn_tensor x, sn_tensor i, size_t count);

sn_status use_tensors(const uint16_t *halves, void *bytes, const int64_t *shape, size_t count) {
    int32_t array[2] = {0};
    double value;
    sn_tensor tensors[] = {
        sn_wrap(array, SN_CPU, SN_I32),
        sn_wrap(halves, SN_CPU, SN_BF16, count, 2),
        sn_wrap_strided(bytes, SN_CUDA, SN_BOOL, 2, shape, NULL),
        sn_new(SN_CPU, SN_F32),
        sn_empty_shaped(SN_CUDA_AT(1), SN_F64, 2, shape),
        sn_new_like(sn_placeholder(SN_CPU, SN_U8, count)),
        sn_clone_to(sn_ones(SN_CPU, SN_F16, 2, 2), SN_CUDA),
        sn_eval(sn_add(sn_identity(SN_CPU, SN_F32, 2), sn_new_arange(SN_CPU, SN_F32, 0, 2, 1))),
        sn_load_npy("x.npy", SN_CPU),
    };
    sn_free(&tensors[3]);
    if (sn_get(tensors[0], &value) || sn_put(tensors[4], 1.5, count, -1) || sn_fill(tensors[5], 0) ||
        sn_copy(tensors[6], sn_transpose(tensors[7])))
        return SN_ERR_ARGUMENT;
    return sn_print(stdout, tensors[8]);
}

sn_status use_library(sn_tensor x, sn_tensor i, size_t count) {
    sn_expr image = sn_mirror(sn_crop(sn_pad_image(sn_map(softsign, x), 1, 1), 8, 8));
    sn_expr pooled = sn_pool_to(SN_MAX, sn_pool_channels(SN_SUM, image, 3), 2, 2, 2, 4, 4);
    sn_expr patches = sn_patch2col(sn_unpool(SN_MAX, image, pooled, sn_pool(SN_SUM, x, 2, 2, 2), 2, 2, 2), 3, 3, 1);
    sn_expr rows = sn_binary(larger, sn_repmat(sn_sum_rows(x), 4), sn_broadcast_axis(i, 0, 4, count));
    return sn_run(sn_set(x, sn_col2patch(patches, 3, 3, 1, count, 8, 8)),
                  sn_set(x, sn_accumulate(0.5, x, sn_axpby(2, sn_tanh_grad(x, 1), 3, sn_softmax_grad(x, rows, -1)))),
                  sn_set_add_cosine_grad(x, x, i, rows, i, sn_cosine_at(x, i, rows, i, 0), 1e-8),
                  sn_set(i, sn_uniform_between(sn_row_dot_at(x, i, x, i), 0, count, 1, 0)));
}

sn_status use_sparse_and_packed(const float *values, const int64_t *offsets, const int32_t *indices);
sn_status use_sparse_and_packed(const float *values, const int64_t *offsets, const int32_t *indices) {
    sn_tensor s = sn_wrap_csr(values, SN_CPU, SN_F32, 2, 2, 3, offsets, indices);
    sn_tensor pattern = sn_csc_from_triplets(SN_NO_VALUES, SN_CPU, SN_F32, 2, 2, 3, indices, indices);
    sn_tensor p = sn_wrap_packed(values, SN_CPU, SN_F32, SN_PACKED, 2);
    sn_tensor loaded = sn_load_kaldi("p.kaldi", SN_CPU, SN_AS_STORED, SN_KALDI_ANY);
    sn_sparse_builder *builder = sn_sparse_begin(SN_F32, 2, true);
    sn_status status = sn_sparse_append_row(builder, values, 2, indices);
    if (status == SN_OK) status = sn_copy(sn_sparse_finish(builder, SN_CPU), sn_sparse_trim(pattern, 1));
    if (status == SN_OK) status = sn_add_assign(sn_packed_diagonal(loaded), sn_sum(sn_dot(sn_transpose(s), p), 0));
    return status;
}
