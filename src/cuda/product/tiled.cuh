// The tiled product kernel for Hopper. One block stays on each multiprocessor, and its warps form a pipeline: one
// starts copies, eight multiply, and a team of eight applies the epilogue to one tile while the next is being
// multiplied. Where there are two such teams, they take turns at its chunks.

constexpr int SN_COPY_WARP = (1 + SN_TEAMS) * SN_WARPS;
static_assert(SN_B_BOXES % SN_TEAMS == 0 && SN_CHUNKS % SN_TEAMS == 0, "a team keeps to its own boxes and chunks");

// The registers of a thread in each role. Together they are at most what the block starts with.
constexpr int SN_MULTIPLY_REGISTERS = SN_TEAMS == 1 ? 160 : 96, SN_EPILOGUE_REGISTERS = SN_TEAMS == 1 ? 64 : 72;
constexpr int SN_COPY_REGISTERS = SN_TEAMS == 1 ? 32 : 24;

// With a cluster, its blocks take turns to copy a box for all.
template <bool DEPTH_FASTEST, int BOXES, int SHARERS>
inline void sn_copy_lines(int to, const sn_tensor_map &map, int first, int step, int plane, unsigned full) {
#pragma unroll
    for (int box = 0; box < BOXES; box++) {
        int line = first + box * SN_BOX, depth = step * SN_BOX;
        if (box % SHARERS == blockIdx.x % SHARERS)
            sn_copy_box<SHARERS>(sn_shared_address(to + box * SN_BOX_BYTES), map, DEPTH_FASTEST ? depth : line,
                                 DEPTH_FASTEST ? line : depth, plane, full);
    }
}

inline void sn_copy_tiles(const sn_panel &panel, int scheme, const sn_tensor_map &a, const sn_tensor_map &b) {
    int of_a = SN_SPLIT ? sn_planes_of_a(scheme) : 1, of_b = SN_SPLIT ? sn_planes_of_b(scheme) : 1;
    sn_slot_ring slots = sn_slots();
    for (sn_task task(panel); task.exists; task.advance(panel))
#pragma unroll 1
        for (int step = task.first_step; step < task.end_step; step++)
#pragma unroll 1
            for (int plane = 0; plane < max(of_a, of_b); plane++, slots.advance()) {
                int to = slots.buffer();
                unsigned full = slots.full();
                slots.await_empty();
                sn_barrier_expect(full, (plane < of_a ? SN_A_BYTES : 0) + (plane < of_b ? SN_B_BYTES : 0));
                if (plane < of_a) sn_copy_lines<SN_A_DEPTH_FASTEST, SN_A_BOXES, 1>(to, a, task.row, step, plane, full);
                if (plane < of_b)
                    sn_copy_lines<SN_B_DEPTH_FASTEST, SN_B_BOXES, SN_CLUSTER>(to + SN_A_BYTES, b, task.column, step,
                                                                              plane, full);
            }
}

// Where an epilogue warp is: a patch of its share of a chunk. Each half of the warp takes every other row.
struct sn_strip {
    static constexpr int ROWS = SN_EPILOGUE_ROWS, HEIGHT = 2 * ROWS;
    sn_task task;
    int warp;
    unsigned box, index = 0;

    bool ends_chunk() const {
        return HEIGHT == SN_WARP_ROWS || (index + 1) * HEIGHT == SN_WARP_ROWS;
    }
    int row(int r) const {
        return index * HEIGHT + 2 * r + threadIdx.x % 32 / 16;
    }
    sn_patch<ROWS> patch(const sn_panel &panel) const {
        return sn_result_patch<ROWS>(panel, task.row + warp * SN_WARP_ROWS + row(0), 2,
                                     task.column + box * SN_BOX + sn_lane_column(threadIdx.x % 16));
    }
    void advance(const sn_panel &panel) {
        index = ends_chunk() ? 0 : index + 1;
        if (index == 0) box = (box + SN_TEAMS) % SN_B_BOXES;
        if (index == 0 && box < SN_TEAMS) task.advance(panel);
    }
};

inline void sn_take_sums(float (&sums)[sn_strip::ROWS][SN_RUN], const sn_strip &strip, sn_chunk_ring &chunks) {
    if (strip.index == 0) chunks.await_full();
    int column = sn_lane_column(threadIdx.x % 16);
#pragma unroll
    for (int r = 0; r < sn_strip::ROWS; r++) {
        if (SN_WHOLE_RUNS) *(float4 *)sums[r] = *(const float4 *)sn_chunk_element(chunks, strip.row(r), column);
#pragma unroll
        for (int e = 0; e < SN_RUN && !SN_WHOLE_RUNS; e++)
            sums[r][e] = *sn_chunk_element(chunks, strip.row(r), column + e * SN_COLUMN_STEP);
    }
    if (!strip.ends_chunk()) return;
    sn_barrier_arrive(chunks.empty());
    for (int team = 0; team < SN_TEAMS; team++) chunks.advance();
}

inline void sn_save_part(const sn_panel &panel, const sn_strip &strip, const float (&sums)[sn_strip::ROWS][SN_RUN]) {
    sn_patch<sn_strip::ROWS> patch = strip.patch(panel);
#pragma unroll
    for (int r = 0; r < sn_strip::ROWS; r++)
        if (patch.live(r, 0))
            *sn_part_run(panel, strip.task.piece, strip.warp * SN_WARP_ROWS + strip.row(r), strip.box,
                         threadIdx.x % 16) = {sums[r][0], sums[r][1], sums[r][2], sums[r][3]};
}

// So few warps cannot hide a load's latency from each other, so each loads a patch ahead.
inline void sn_finish_tiles(const sn_arguments &arguments, const sn_panel &panel, unsigned team, int warp) {
    sn_chunk_ring chunks = sn_chunks(warp);
    chunks.index = team;
    sn_strip next = {sn_task(panel), warp, team};
    sn_epilogue<sn_strip::ROWS> ahead;
    ahead.load(arguments, next.patch(panel));
    while (next.task.exists) {
        sn_strip strip = next;
        sn_epilogue<sn_strip::ROWS> epilogue = ahead;
        float sums[sn_strip::ROWS][SN_RUN];
        sn_take_sums(sums, strip, chunks);
        next.advance(panel);
        ahead.load(arguments, next.patch(panel));

        if (SN_IN_PARTS && strip.task.piece >= 0)
            sn_save_part(panel, strip, sums);
        else
            epilogue.apply(arguments, strip.patch(panel), sums);
    }
}

extern "C" __global__ void __launch_bounds__(32 * SN_COPY_WARP + SN_COPY_THREADS, 1)
    sn_tiled_product(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel,
                     const __grid_constant__ sn_tensor_map a, const __grid_constant__ sn_tensor_map b) {
    // The shuffles tell the compiler that a value is the same across the warp.
    int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    bool leads = threadIdx.x % 32 == 0;
    if (leads && warp < SN_WARPS) sn_chunks(warp).init(32, 32);
    if (leads && warp == SN_COPY_WARP) {
        sn_slots().init(1, SN_WARPS * SN_CLUSTER);
        sn_prefetch_map(a);
        sn_prefetch_map(b);
    }
    sn_publish_barriers();
    SN_CLUSTER > 1 ? sn_sync_cluster() : __syncthreads();
    sn_await_predecessor();
    int scheme = SN_SPLIT ? __shfl_sync(~0U, panel.decision->scheme, 0) : 0;

    if (warp < SN_WARPS) {
        sn_grow_registers<SN_MULTIPLY_REGISTERS>();
        sn_multiply_tiles(panel, scheme, warp);
    } else if (warp < SN_COPY_WARP) {
        sn_shrink_registers<SN_EPILOGUE_REGISTERS>();
        sn_finish_tiles(arguments, panel, SN_TEAMS == 1 ? 0 : warp / SN_WARPS - 1, warp % SN_WARPS);
    } else {
        sn_shrink_registers<SN_COPY_REGISTERS>();
        if (leads && warp == SN_COPY_WARP) sn_copy_tiles(panel, scheme, a, b);
    }
    // A block must outlive the other's arrivals at its barriers.
    if (SN_CLUSTER > 1) sn_sync_cluster();
}
