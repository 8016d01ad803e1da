// The second pass over float32 operands. It picks the scheme from the surveys, and usually that is all. Where the f16
// planes will not do, it writes others.

// Every thread block merges the surveys for itself, so none has to wait for another.
inline sn_verdict sn_decide(const sn_panel &panel) {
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
    return sn_judge(merged[0], merged[1], min(panel.k, SN_BLOCK_DEPTH));
}

template <class Block> inline void sn_write_bits(const Block &block, const sn_planes &planes, int k) {
#pragma unroll
    for (int plane = 0; plane < 2; plane++)
        block.write(planes, k, plane, [&](int r, int e) {
            return __byte_perm(__float_as_uint(block.values[r][e]), __float_as_uint(block.values[r][e + 1]),
                               plane == 0 ? 0x7632 : 0x5410);
        });
}

// An infinity goes into the last plane, which meets only the other operand's first: the later ones may be zero, or have
// the other sign. In the first plane it leaves a 1 of its sign, for another infinity to meet.
template <class Block> inline void sn_write_bf16_planes(Block &block, const sn_planes &planes, int k, float lift) {
    block.for_each([&](int r, int e) { block.values[r][e] *= lift; });
#pragma unroll
    for (int plane = 0; plane < SN_PLANES; plane++)
        block.write(planes, k, plane, [&](int r, int e) {
            float *values = &block.values[r][e], taken[2];
            for (int i = 0; i < 2; i++)
                taken[i] = isinf(values[i]) && plane < SN_PLANES - 1 ? copysignf(plane == 0, values[i]) : values[i];
            unsigned pair = sn_take_pair<bf16>(taken[0], taken[1]);
            for (int i = 0; i < 2; i++) values[i] = isinf(values[i]) ? values[i] : taken[i];
            return pair;
        });
}

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS, SN_PASS_BLOCKS)
    sn_decide_scheme(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    sn_verdict verdict = sn_decide(panel);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *panel.decision = {verdict.scheme, sn_power_of_two(-verdict.lift_a - verdict.lift_b)};
    if (verdict.scheme == SN_F16_2X2) return;
    float lift = sn_power_of_two(sn_serves_a(panel) ? verdict.lift_a : verdict.lift_b);
    sn_pass(arguments, panel, [&](auto &block, const sn_planes &planes) {
        if (verdict.scheme == SN_F64_BITS)
            sn_write_bits(block, planes, panel.k);
        else
            sn_write_bf16_planes(block, planes, panel.k, lift);
    });
}
