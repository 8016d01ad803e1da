// Adds up the parts of the tiles whose k was cut, in a fixed order, and applies the epilogue.

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS)
    sn_add_parts(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    constexpr int STRIPS = SN_TILE_ROWS / SN_SIMPLE_THREAD_ROWS;
    int lane = threadIdx.x % 16, box = blockIdx.x % SN_B_BOXES, piece = blockIdx.x / SN_B_BOXES / STRIPS;
    int row = blockIdx.x / SN_B_BOXES % STRIPS * SN_SIMPLE_THREAD_ROWS + threadIdx.x / 16;
    int2 corner = sn_tile_corner(panel, sn_whole_tiles(panel) + piece / SN_CLUSTER, piece % SN_CLUSTER);
    sn_patch<1> patch = sn_result_patch<1>(panel, corner.x + row, 1, corner.y + box * SN_BOX + sn_lane_column(lane));
    sn_await_predecessor();
    if (!patch.live(0, 0)) return;
    sn_epilogue<1> epilogue;
    epilogue.load(arguments, patch);

    // In float64, so that many parts add no error of their own.
    double total[SN_RUN] = {};
#pragma unroll 8
    for (int part = 0; part < panel.parts; part++) {
        float4 run = *sn_part_run(panel, part * panel.cut_tiles * SN_CLUSTER + piece, row, box, lane);
        total[0] += run.x;
        total[1] += run.y;
        total[2] += run.z;
        total[3] += run.w;
    }
    float sums[1][SN_RUN] = {{(float)total[0], (float)total[1], (float)total[2], (float)total[3]}};
    epilogue.apply(arguments, patch, sums);
}
