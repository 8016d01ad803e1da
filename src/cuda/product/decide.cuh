// The second pass over float32 operands. It picks the scheme from the surveys, and usually that is all. Where the f16
// planes will not do, it writes others.

// Every thread block merges the surveys for itself, so none has to wait for another.
inline sn_scheme sn_decide(const sn_panel &panel) {
    __shared__ unsigned merged[2][SN_SURVEY_WORDS];
    if (threadIdx.x < SN_SURVEY_WORDS) merged[0][threadIdx.x] = merged[1][threadIdx.x] = 0;
    __syncthreads();
    sn_await_predecessor();

    unsigned of_a = 0, of_b = 0;
#pragma unroll 16
    for (int i = threadIdx.x; i < (panel.a.workers + panel.b.workers) * SN_SURVEY_WORDS; i += SN_PASS_THREADS) {
        unsigned word = panel.surveys[i];
        bool is_of_a = i < panel.a.workers * SN_SURVEY_WORDS;
        of_a = max(of_a, is_of_a ? word : 0);
        of_b = max(of_b, is_of_a ? 0 : word);
    }
    atomicMax(&merged[0][threadIdx.x % SN_SURVEY_WORDS], of_a);
    atomicMax(&merged[1][threadIdx.x % SN_SURVEY_WORDS], of_b);
    __syncthreads();
    return sn_choose_scheme(merged[0], merged[1], min(panel.k, SN_BLOCK_DEPTH));
}

template <class Block> inline void sn_write_bits(const Block &block, const sn_planes &planes, int k) {
#pragma unroll
    for (int plane = 0; plane < 2; plane++)
        block.write(planes, k, plane, [&](int r, int e) {
            return __byte_perm(__float_as_uint(block.values[r][e]), __float_as_uint(block.values[r][e + 1]),
                               plane == 0 ? 0x7632 : 0x5410);
        });
}

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS, SN_PASS_BLOCKS)
    sn_decide_scheme(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    sn_scheme scheme = sn_decide(panel);
    if (blockIdx.x == 0 && threadIdx.x == 0) *panel.scheme = scheme;
    if (scheme == SN_F16_2X2) return;
    sn_pass(arguments, panel, [&](auto &block, const sn_planes &planes) {
        if (scheme == SN_F64_BITS)
            sn_write_bits(block, planes, panel.k);
        else
            sn_write_planes<bf16, SN_PLANES>(block, planes, panel.k);
    });
}
