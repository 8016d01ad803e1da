// Overwrites through cells. A cell's number is that of its last entry, counted from 1.

extern "C" __global__ void __launch_bounds__(THREADS) sinter_scatter_fill(const __grid_constant__ sn_cell_work a) {
    __shared__ u64 positions[THREADS];
    tallies::clear();
    sn_await_predecessor();
    const int i = blockIdx.x * THREADS + threadIdx.x;
    const u64 position = positions[threadIdx.x] = position_of_entry(a.apply, i);
    if (i < a.apply.count) atomicMax(&tallies::of(position), threadIdx.x);
    __syncthreads();
    const u32 rival = tallies::of(position);
    if (i >= a.apply.count || (rival != threadIdx.x && positions[rival] == position)) return;
    atomicMax(&a.cells[claim_cell(a, position)], name_of(a, position) + i + 1);
}

extern "C" __global__ void __launch_bounds__(THREADS) sinter_scatter_empty(const __grid_constant__ sn_cell_work a) {
    sn_await_predecessor();
    empty_cells(a, [&](int, i64 position, u32 last) {
        if (!last) return;
#pragma unroll 1
        for (int slab = 0; slab < slabs_of(a); slab++) {
            const share mine(a.apply, slab);
            const addresses at(mine);
            Value values[POINTS];
            at.load_values(last - 1, values);
            at.overwrite(position, values);
        }
    });
}
