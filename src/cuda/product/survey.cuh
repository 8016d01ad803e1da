// The first pass over float32 operands. It writes the f16 planes, which most data can use, and surveys the values so
// that the second pass can tell whether these can.

// Kept for each line of the block in hand.
struct sn_line_facts {
    unsigned largest[SN_BOX];
    unsigned counts[SN_BOX]; // of tiny, big and strong values, a byte each
};
constexpr unsigned SN_ONE_TINY = 1, SN_ONE_BIG = 1 << 8, SN_ONE_STRONG = 1 << 16;

constexpr unsigned SN_INFINITY_BITS = 0x7f800000;

inline unsigned sn_magnitude(float value) {
    return __float_as_uint(value) & 0x7fffffff;
}

// The bits of the larger of a magnitude and |value|. A NaN value is passed over.
inline unsigned sn_larger(unsigned magnitude, float value) {
    return __float_as_uint(fmaxf(__uint_as_float(magnitude), fabsf(value)));
}

// Each thread folds its part of a line with fold(so far, r, e). Those are joined in `lines`, by addition or by maximum.
template <bool ADD, class Block, class Fold> inline void sn_fold_lines(unsigned *lines, Fold fold) {
    constexpr bool BY_ROWS = Block::DEPTH_FASTEST;
#pragma unroll
    for (int i = 0; i < (BY_ROWS ? Block::ROWS : SN_RUN); i++) {
        unsigned folded = 0, *line = lines + Block::line(i, i);
#pragma unroll
        for (int j = 0; j < (BY_ROWS ? SN_RUN : Block::ROWS); j++)
            folded = BY_ROWS ? fold(folded, i, j) : fold(folded, j, i);
        if (!BY_ROWS)
            ADD ? atomicAdd(line, folded) : atomicMax(line, folded);
        else // a whole row is in one warp
            *line = ADD ? __reduce_add_sync(~0U, folded) : __reduce_max_sync(~0U, folded);
    }
}

template <class Block> inline void sn_survey_values(const Block &block, unsigned *survey) {
    block.for_each([&](int r, int e) {
        survey[SN_SMALLEST] = max(survey[SN_SMALLEST], -sn_magnitude(block.values[r][e]));
        survey[SN_BEYOND_BF16] |= __float_as_uint(block.values[r][e]);
    });
    survey[SN_BEYOND_BF16] &= 0xffff;
    // A sample is enough, since to miss a fraction only costs time.
#pragma unroll
    for (int e = 0; e < SN_RUN; e++)
        survey[SN_HAS_FRACTION] |= fabsf(block.values[e][e]) > truncf(fabsf(block.values[e][e]));
}

// An infinity rules out the f16 planes, and hides the largest finite value of its line.
template <class Block> inline void sn_survey_beside_infinity(const Block &block, unsigned *survey) {
    survey[SN_HAS_INFINITY] = 1;
    block.for_each([&](int r, int e) {
        if (!isinf(block.values[r][e])) survey[SN_LARGEST] = sn_larger(survey[SN_LARGEST], block.values[r][e]);
    });
}

inline void sn_survey_line(const sn_line_facts &lines, int line, unsigned depth, unsigned *survey) {
    unsigned counts = lines.counts[line];
    unsigned tiny = counts / SN_ONE_TINY % 256, big = counts / SN_ONE_BIG % 256, strong = counts / SN_ONE_STRONG;
    survey[SN_LARGEST] = max(survey[SN_LARGEST], lines.largest[line]);
    if (tiny) survey[SN_NEED] = max(survey[SN_NEED], tiny + depth - big);
    if (lines.largest[line]) survey[SN_WEAKNESS] = max(survey[SN_WEAKNESS], depth - strong);
}

template <class Block>
inline void sn_split_and_survey(Block &block, const sn_planes &planes, int k, sn_line_facts &lines, unsigned *survey) {
    if (threadIdx.x < SN_BOX) lines.largest[threadIdx.x] = lines.counts[threadIdx.x] = 0;
    __syncthreads();
    sn_survey_values(block, survey);
    sn_fold_lines<false, Block>(lines.largest,
                                [&](unsigned largest, int r, int e) { return sn_larger(largest, block.values[r][e]); });
    __syncthreads();

    int lane = threadIdx.x % 32;
    unsigned largest = __reduce_max_sync(~0U, max(lines.largest[lane], lines.largest[lane + 32]));
    if (largest == SN_INFINITY_BITS) {
        sn_survey_beside_infinity(block, survey);
        __syncthreads();
        return;
    }
    int shift = SN_SCALED_EXPONENT - max(sn_exponent_of(largest), -SN_VALUE_EXPONENTS);
    float scale = sn_power_of_two(shift), unscale = sn_power_of_two(-shift);
    if (threadIdx.x == 0) planes.scales[block.level * planes.scale_pitch + block.box] = unscale;
    // The comparisons are made before scaling, which could turn a tiny value into zero.
    sn_fold_lines<true, Block>(lines.counts, [&](unsigned counts, int r, int e) {
        float size = fabsf(block.values[r][e]), line_largest = __uint_as_float(lines.largest[block.line(r, e)]);
        if (size > 0 && size < SN_TINY_BELOW * unscale) counts += SN_ONE_TINY;
        if (size >= SN_BIG_FROM * unscale) counts += SN_ONE_BIG;
        if (size > SN_STRONG_SHARE * line_largest) counts += SN_ONE_STRONG;
        return counts;
    });
    block.for_each([&](int r, int e) { block.values[r][e] *= scale; });
    sn_write_planes<f16, 2>(block, planes, k);
    __syncthreads();
    if (threadIdx.x < SN_BOX) sn_survey_line(lines, threadIdx.x, min(k, SN_BLOCK_DEPTH), survey);
}

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS, SN_PASS_BLOCKS)
    sn_survey_operands(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    __shared__ sn_line_facts lines;
    __shared__ unsigned merged[SN_SURVEY_WORDS];
    if (threadIdx.x < SN_SURVEY_WORDS) merged[threadIdx.x] = 0;
    unsigned survey[SN_SURVEY_WORDS] = {};
    sn_await_predecessor();
    sn_pass(arguments, panel,
            [&](auto &block, const sn_planes &planes) { sn_split_and_survey(block, planes, panel.k, lines, survey); });

#pragma unroll
    for (int word = 0; word <= SN_WEAKNESS; word++) {
        unsigned of_warp = __reduce_max_sync(~0U, survey[word]);
        if (threadIdx.x % 32 == 0) atomicMax(&merged[word], of_warp);
    }
    __syncthreads();
    if (threadIdx.x < SN_SURVEY_WORDS) panel.surveys[blockIdx.x * SN_SURVEY_WORDS + threadIdx.x] = merged[threadIdx.x];
}
