// The multiplying warps of the tiled kernel. Each four of them form a warpgroup, which owns 64 rows of the tile.
//
// A lane holds, of every eight columns, two in row lane / 4 of its warp's rows and then two in the row eight below.

constexpr int SN_SUMS = SN_TILE_COLUMNS / 2;
using sn_sums = float[SN_SUMS];

constexpr int SN_SLICE = 16, SN_SLICES = SN_BOX / SN_SLICE;

// Starts sums = or += some slices of A's plane in one slot, times those of B's plane in another.
template <bool BF16, int COUNT>
inline void sn_multiply_slices(sn_sums &sums, int warp, int a, int b, int first, bool add) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
#pragma unroll
        for (int box = 0; box < SN_B_BOXES; box += SN_WGMMA_COLUMNS / SN_BOX)
            sn_wgmma<BF16>(
                sums + box * (SN_BOX / 2),
                sn_slice_descriptor<SN_A_DEPTH_FASTEST>(sn_shared_address(a + warp / 4 * SN_BOX_BYTES), first + i),
                sn_slice_descriptor<SN_B_DEPTH_FASTEST>(sn_shared_address(b + SN_A_BYTES + box * SN_BOX_BYTES),
                                                        first + i),
                add || i > 0);
}

// The slots of one step, once they are full.
template <int PLANES> struct sn_step {
    int slot[PLANES];
    unsigned empty[PLANES];

    explicit sn_step(sn_slot_ring &slots) {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++, slots.advance()) {
            slots.await_full();
            slot[plane] = slots.buffer();
            empty[plane] = slots.empty();
        }
    }
    void release() const {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) sn_release_slot(empty[plane]);
    }
};

// For f16 and bf16 operands, whose sums stay in the tensor cores.
inline void sn_sum_halves(sn_sums &sums, int warp, const sn_task &task, sn_slot_ring &slots) {
    unsigned previous = 0;
    for (int step = task.first_step; step < task.end_step; step++) {
        sn_step<1> planes(slots);
        sn_wgmma_begin();
        sn_multiply_slices<SN_BF16, SN_SLICES>(sums, warp, planes.slot[0], planes.slot[0], 0, step > task.first_step);
        sn_wgmma_commit();
        sn_wgmma_wait<1>();
        if (step > task.first_step) sn_release_slot(previous);
        previous = planes.empty[0];
    }
    sn_wgmma_wait<0>();
    sn_release_slot(previous);
    sn_pin(sums);
}

inline float sn_block_scale(const sn_planes &planes, int step, int box) {
    return planes.scales[step / (SN_BLOCK_DEPTH / SN_BOX) * planes.scale_pitch + box];
}

// Sets `fresh` to the products of COUNT slices, taking the smallest planes first.
template <sn_scheme SCHEME, int COUNT, int PLANES>
inline void sn_multiply_planes(sn_sums &fresh, int warp, const sn_step<PLANES> &planes, int first) {
    bool add = false;
    sn_wgmma_begin();
#pragma unroll
    for (int order = PLANES - 1; order >= 0; order--)
#pragma unroll
        for (int a = 0; a <= order; a++) {
            int b = order - a;
            if (a >= sn_planes_of_a(SCHEME) || b >= sn_planes_of_b(SCHEME)) continue;
            sn_multiply_slices<SCHEME != SN_F16_2X2, COUNT>(fresh, warp, planes.slot[a], planes.slot[b], first, add);
            add = true;
        }
    sn_wgmma_commit();
    sn_wgmma_wait<0>();
    sn_pin(fresh);
}

// For split float32. Tensor cores truncate as they add, so they sum only a few slices at a time, and the CUDA cores add
// up those sums, rounding to nearest.
template <sn_scheme SCHEME>
inline void sn_sum_planes(sn_sums &sums, int warp, const sn_panel &panel, const sn_task &task, sn_slot_ring &slots) {
    constexpr bool SCALED = SCHEME == SN_F16_2X2;
    constexpr int AT_A_TIME = SCALED ? SN_F16_SLICES : 1;
#pragma unroll
    for (int i = 0; i < SN_SUMS; i++) sums[i] = 0;
    for (int step = task.first_step; step < task.end_step; step++) {
        float scale_a = SCALED ? sn_block_scale(panel.a, step, task.row / SN_BOX + warp / 4) : panel.decision->unlift;
        float scale_b[SN_B_BOXES];
#pragma unroll
        for (int box = 0; box < SN_B_BOXES; box++)
            scale_b[box] = SCALED ? sn_block_scale(panel.b, step, task.column / SN_BOX + box) : 1;

        sn_step<SCALED ? 2 : 3> planes(slots);
#pragma unroll 1
        for (int slice = 0; slice < SN_SLICES; slice += AT_A_TIME) {
            sn_sums fresh;
            sn_multiply_planes<SCHEME, AT_A_TIME>(fresh, warp, planes, slice);
            if (slice + AT_A_TIME == SN_SLICES) planes.release();
#pragma unroll
            for (int i = 0; i < SN_SUMS; i++) sums[i] = fmaf(fresh[i], scale_a * scale_b[i / (SN_BOX / 2)], sums[i]);
        }
    }
}

// A lane's two values out of eight lines by eight deep, put together from the upper and lower halves of their bits.
template <bool DEPTH_FASTEST> inline double2 sn_join_bits(int boxes, int line, int depth) {
    int row = (DEPTH_FASTEST ? line % SN_BOX : depth) + threadIdx.x % 8;
    int run = (DEPTH_FASTEST ? depth : line % SN_BOX) / 8 ^ threadIdx.x % 8;
    uint2 halves = sn_load_matrices<!DEPTH_FASTEST>(
        sn_shared_address(boxes + line / SN_BOX * SN_BOX_BYTES + row * (SN_BOX * 2) + run * 16));
    return {__uint_as_float(__byte_perm(halves.y, halves.x, 0x5410)),
            __uint_as_float(__byte_perm(halves.y, halves.x, 0x7632))};
}

// For float32 of any range. float64 holds every product exactly, and treats infinities and NaNs as float32 does.
inline void sn_sum_doubles(sn_sums &sums, int warp, const sn_task &task, sn_slot_ring &slots) {
    double wide[SN_SUMS] = {};
    for (int step = task.first_step; step < task.end_step; step++) {
        sn_step<2> planes(slots);
        int slot = threadIdx.x & 8 ? planes.slot[1] : planes.slot[0];
#pragma unroll 1
        for (int depth = 0; depth < SN_BOX; depth += 8) {
            double2 upper = sn_join_bits<SN_A_DEPTH_FASTEST>(slot, warp * SN_WARP_ROWS, depth);
            double2 lower = sn_join_bits<SN_A_DEPTH_FASTEST>(slot, warp * SN_WARP_ROWS + 8, depth);
#pragma unroll
            for (int column = 0; column < SN_TILE_COLUMNS; column += 8)
                sn_mma_f64(wide + column / 2, upper, lower,
                           sn_join_bits<SN_B_DEPTH_FASTEST>(slot + SN_A_BYTES, column, depth));
        }
        __syncwarp();
        planes.release();
    }
#pragma unroll
    for (int i = 0; i < SN_SUMS; i++) sums[i] = (float)wide[i];
}

inline void sn_hand_over(const sn_sums &sums, sn_chunk_ring &chunks) {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int box = 0; box < SN_B_BOXES; box++, chunks.advance()) {
        chunks.await_empty();
#pragma unroll
        for (int i = 0; i < SN_BOX / 2; i += 2) {
            const float *pair = sums + box * (SN_BOX / 2) + i;
            *(float2 *)sn_chunk_element(chunks, lane / 4 + i % 4 * 4, i / 4 * 8 + lane % 4 * 2) = {pair[0], pair[1]};
        }
        sn_barrier_arrive(chunks.full());
    }
}

inline void sn_multiply_tiles(const sn_panel &panel, int scheme, int warp) {
    sn_slot_ring slots = sn_slots();
    sn_chunk_ring chunks = sn_chunks(warp);
    for (sn_task task(panel); task.exists; task.advance(panel)) {
        sn_sums sums;
        if (!SN_SPLIT)
            sn_sum_halves(sums, warp, task, slots);
        else if (scheme == SN_F16_2X2)
            sn_sum_planes<SN_F16_2X2>(sums, warp, panel, task, slots);
        else if (scheme == SN_BF16_1X3)
            sn_sum_planes<SN_BF16_1X3>(sums, warp, panel, task, slots);
        else if (scheme == SN_BF16_3X1)
            sn_sum_planes<SN_BF16_3X1>(sums, warp, panel, task, slots);
        else if (scheme == SN_BF16_3X3)
            sn_sum_planes<SN_BF16_3X3>(sums, warp, panel, task, slots);
        else
            sn_sum_doubles(sums, warp, task, slots);
        sn_hand_over(sums, chunks);
    }
}
