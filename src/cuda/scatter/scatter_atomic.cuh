// Adds integers, whose sum does not depend on the order, with atomics and no sort. The text before this file defines
// Element, and the Word that holds it.

constexpr int BATCH = 4;

// Calls add(position, point, value) for every point of every entry.
template <class Add> void for_each_value(const sn_apply_work &a, Add add) {
    const i64 end = a.count * a.points, threads = i64(gridDim.x) * SN_SCATTER_THREADS;
    sn_fault fault;
    for (i64 first = i64(blockIdx.x) * SN_SCATTER_THREADS + threadIdx.x; first < end; first += BATCH * threads) {
        i64 positions[BATCH] = {}, points[BATCH];
        Word values[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            const i64 n = first + b * threads, i = a.points == 1 ? n : divide(n, a.points);
            if (n >= end) continue;
            positions[b] = a.positions.size == 8 ? ((const i64 *)a.positions.at)[i] : ((const i32 *)a.positions.at)[i];
            points[b] = n - i * a.points;
            values[b] = ((const Element *)a.values)[i * a.value_stride + offset_of(a, a.value_strides, points[b])];
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            const i64 position = fault.bound(positions[b], a.positions.limit, true);
            if (values[b]) add(position, points[b], values[b]);
        }
    }
    fault.report(a.positions.fault);
}

inline void add_to_destination(const sn_apply_work &a, i64 position, i64 point, Word value) {
    atomicAdd((Word *)a.destination + position * a.position_stride + offset_of(a, a.destination_strides, point), value);
}

extern "C" __global__ void __launch_bounds__(SN_SCATTER_THREADS)
    sinter_scatter_add(const __grid_constant__ sn_apply_work a) {
    sn_await_predecessor();
    for_each_value(a, [&](i64 position, i64 point, Word value) { add_to_destination(a, position, point, value); });
}

// Threads would queue for the elements of a small destination, so each block first adds up its own. Shared memory adds
// only 32 bits at once, and the thread that makes a low half wrap passes on the carry.
extern "C" __global__ void __launch_bounds__(SN_SCATTER_THREADS)
    sinter_scatter_tally(const __grid_constant__ sn_apply_work a) {
    __shared__ u32 lows[SN_TALLY_ELEMENTS], highs[sizeof(Word) == 8 ? SN_TALLY_ELEMENTS : 1];
    const int elements = a.positions.limit * a.points;
    for (int i = threadIdx.x; i < elements; i += SN_SCATTER_THREADS) lows[i] = highs[sizeof(Word) == 8 ? i : 0] = 0;
    __syncthreads();
    sn_await_predecessor();
    for_each_value(a, [&](int position, int point, u64 value) {
        const int i = position * int(a.points) + point;
        const u32 high = (atomicAdd(&lows[i], u32(value)) + value) >> 32;
        if (sizeof(Word) == 8 && high) atomicAdd(&highs[i], high);
    });
    __syncthreads();
    for (int i = threadIdx.x; i < elements; i += SN_SCATTER_THREADS) {
        const Word sum = u64(highs[sizeof(Word) == 8 ? i : 0]) << 32 | lows[i];
        if (sum) add_to_destination(a, i / int(a.points), i % int(a.points), sum);
    }
}
