// A product and its epilogue on the CUDA cores of any GPU, for sizes at which launches or stores take most of the time.
// A thread computes four rows by one run of columns. In a short tile, groups of threads share out each step's depth.

constexpr int SN_GROUPS = SN_PASS_THREADS * SN_RUN * SN_RUN / (SN_HEIGHT * SN_WIDTH);
constexpr int SN_GROUP_DEPTH = SN_DEPTH / SN_GROUPS;
// The end of k is looked for after each slice of this depth.
constexpr int SN_SLICE_DEPTH = SN_GROUPS > 1 ? SN_GROUP_DEPTH : 8;
// The rows that a thread finishes.
constexpr int SN_ROWS = SN_RUN / SN_GROUPS;

// One step of an operand in shared memory. Runs of lines change places with depth, so that storing a transposed operand
// meets few bank conflicts.
template <int LINES> struct sn_stage {
    sn_vector<sn_real, SN_RUN> runs[SN_GROUPS][SN_GROUP_DEPTH][LINES / SN_RUN];

    sn_vector<sn_real, SN_RUN> &run(unsigned group, unsigned depth, unsigned index) {
        return runs[group][depth][index ^ depth / SN_RUN];
    }

    // Each run gets lines that are LINE_STEP apart.
    template <int LINE_STEP, class Block> void fill(const Block &block) {
        block.for_each([&](int r, int e) {
            unsigned line = block.line(r, e), depth = block.depth(r, e);
            auto &to =
                run(depth / SN_GROUP_DEPTH, depth % SN_GROUP_DEPTH, LINE_STEP == 1 ? line / SN_RUN : line % LINE_STEP);
            if (Block::DEPTH_FASTEST || LINE_STEP > 1)
                to.words[line / LINE_STEP % SN_RUN] = block.values[r][e];
            else if (e == 0)
                to.store(to.words, block.values[r]);
        });
    }
};

// A thread's sums.
using sn_quad = sn_real[SN_RUN][SN_RUN];

template <class T> T sn_multiply_add(T x, T y, T z) {
    if constexpr (sn_is_float<T>)
        return fma(x, y, z);
    else
        return sn_add(sn_mul(x, y), z);
}

// Each step sums afresh, which keeps the error below that of one long sum.
inline void sn_multiply_step(sn_quad &sums, sn_stage<SN_HEIGHT> &a, sn_stage<SN_WIDTH> &b, int depth_left, int group,
                             int down, int across) {
    sn_quad fresh = {};
#pragma unroll
    for (int d = 0; d < SN_GROUP_DEPTH; d++) {
        if (d % SN_SLICE_DEPTH == 0 && d > 0 && d >= depth_left) break;
        sn_vector<sn_real, SN_RUN> left = a.run(group, d, down);
        sn_vector<sn_real, SN_RUN> right = b.run(group, d, across);
        sn_for_patch<SN_RUN>(
            [&](int r, int e) { fresh[r][e] = sn_multiply_add(left.words[r], right.words[e], fresh[r][e]); });
    }
    sn_for_patch<SN_RUN>([&](int r, int e) { sums[r][e] = sn_add(sums[r][e], fresh[r][e]); });
}

// Leaves in sums[0] the total, over all groups, of the quad's row whose number is this group's.
inline void sn_join_groups(sn_quad &sums, sn_stage<SN_WIDTH> &spare, int group, int down, int across) {
    __syncthreads();
    sn_for_patch<SN_RUN>([&](int r, int e) { spare.runs[group][down * SN_RUN + r][across].words[e] = sums[r][e]; });
    __syncthreads();
    sn_for_patch<SN_GROUPS>([&](int other, int e) {
        sn_real share = spare.runs[other][down * SN_RUN + group][across].words[e];
        sums[0][e] = other == 0 ? share : sn_add(sums[0][e], share);
    });
}

// The blocks that registers leave room for. With one step, a thread holds neither a next one nor a second set of sums.
constexpr int SN_RESIDENT = SN_GROUPS > 1 || sizeof(sn_real) == 8 ? 1 : SN_ONE_STEP ? 4 : SN_DEPTH > 16 ? 2 : 3;

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS, SN_RESIDENT)
    sn_simple_product(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    __shared__ sn_stage<SN_HEIGHT> stage_a;
    __shared__ sn_stage<SN_WIDTH> stage_b;
    // Neighbouring lanes read the same run of B, so that shared memory has fewer to serve at a time.
    constexpr unsigned GROUP_THREADS = SN_PASS_THREADS / SN_GROUPS;
    unsigned group = threadIdx.x / GROUP_THREADS, across = threadIdx.x / 2 % SN_LANES;
    unsigned down = threadIdx.x % GROUP_THREADS / (2 * SN_LANES) * 2 + threadIdx.x % 2;
    int row = blockIdx.x / panel.tiles_across * SN_HEIGHT, column = blockIdx.x % panel.tiles_across * SN_WIDTH;
    if (SN_SKIPS_UPPER && column >= row + SN_HEIGHT) return;
    auto patch = sn_result_patch<SN_ROWS>(panel, row + down * SN_RUN + group, 1, column + sn_lane_column(across));

    sn_block_of_a<SN_HEIGHT, SN_DEPTH> a;
    sn_block_of_b<SN_WIDTH, SN_DEPTH> b;
    auto start_reading = [&](int depth) {
        a.start_reading(arguments, row, panel.a.end, depth, panel.k);
        b.start_reading(arguments, column, panel.b.end, depth, panel.k);
    };
    sn_await_predecessor();
    start_reading(0);
    sn_epilogue<SN_ROWS> epilogue;
    epilogue.load(arguments, patch);

    sn_quad sums = {};
    for (int depth = 0; depth < panel.k; depth += SN_DEPTH) {
        a.finish_reading(arguments);
        b.finish_reading(arguments);
        __syncthreads();
        stage_a.fill<1>(a);
        stage_b.fill<SN_COLUMN_STEP>(b);
        // After the barrier, the compiler would put off these loads until the products are done.
        if (!SN_ONE_STEP && depth + SN_DEPTH < panel.k) start_reading(depth + SN_DEPTH);
        __syncthreads();
        const int depth_left = panel.k - depth - (int)group * SN_GROUP_DEPTH;
        if (depth_left > 0) sn_multiply_step(sums, stage_a, stage_b, depth_left, group, down, across);
        if (SN_ONE_STEP) break;
    }
    if constexpr (SN_GROUPS > 1) sn_join_groups(sums, stage_b, group, down, across);
    epilogue.apply(arguments, patch, (sn_real(&)[SN_ROWS][SN_RUN])sums);
}
