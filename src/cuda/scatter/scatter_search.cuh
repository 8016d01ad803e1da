// Adds a short list into a few positions. A block has one slab of one position, and its warps share out the whole list.

constexpr int WAYS = 32 / TEAM, SEARCHED_EACH = SN_MOST_SEARCHED / THREADS, SEARCH_BATCH = 8;

// Lists those of the warp's entries that have this position, in order, and gives how many they are.
inline int find_entries(const sn_apply_work &a, u32 position, u16 *found) {
    u64 positions[SEARCHED_EACH];
    load_keys<SEARCHED_EACH, int>(a.positions, threadIdx.x, THREADS, a.count, positions);
    int count = 0;
#pragma unroll
    for (int k = 0; k < SEARCHED_EACH; k++) {
        const int i = k * THREADS + threadIdx.x;
        const bool matches = i < a.count && u32(positions[k]) == position;
        const u32 lanes = __ballot_sync(~0U, matches);
        if (matches) found[count + __popc(lanes & ((1U << threadIdx.x % 32) - 1))] = i;
        count += __popc(lanes);
    }
    return count;
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    sinter_scatter_search(const __grid_constant__ sn_apply_work a) {
    __shared__ u16 lists[THREADS / 32][32 * SEARCHED_EACH];
    u16 *found = lists[threadIdx.x / 32];
    const u32 position = blockIdx.x / u32(a.slabs);
    const share mine(a, blockIdx.x - position * a.slabs);
    const addresses at(mine);
    sn_await_predecessor();
    const int count = find_entries(a, position, found);
    if (!__syncthreads_or(count)) return;

    Element old[POINTS];
    if (threadIdx.x < TEAM) at.load_old(position, old);
    sums total;
    total.clear();
#pragma unroll 1
    for (int first = threadIdx.x % 32 / TEAM * SEARCH_BATCH; first < count; first += WAYS * SEARCH_BATCH) {
        u32 sources[SEARCH_BATCH];
#pragma unroll
        for (int b = 0; b < SEARCH_BATCH; b++) sources[b] = found[first + b];
        total.add(sum_of_values(at, sources, count - first));
    }
    if (add_teams(total)) at.add(position, old, total);
}
