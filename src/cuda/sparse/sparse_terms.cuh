// Multiplies each value by its line's element of a vector. The text before this file defines Real and Offset.

constexpr int BATCH = 4;

// A warp has 32 lines, and its lanes know one each.
extern "C" __global__ void __launch_bounds__(SN_SPARSE_THREADS)
    sinter_sparse_terms(const __grid_constant__ sn_terms_work a) {
    sn_await_predecessor();
    const i64 line = min(i64(blockIdx.x) * SN_SPARSE_THREADS + threadIdx.x, a.lines);
    const int start = ((const Offset *)a.offsets)[line];
    const int end = __shfl_sync(~0U, int(((const Offset *)a.offsets)[min(line + 1, a.lines)]), 31);
    const Real factor = line < a.lines ? *(const Real *)((const char *)a.vector + line * a.step) : 0;
    for (int first = __shfl_sync(~0U, start, 0); first < end; first += 32 * BATCH) {
        const int own = first + threadIdx.x % 32;
        Real values[BATCH] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (own + 32 * b < end) values[b] = __ldcs((const Real *)a.values + own + 32 * b);
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            int lane = 0; // the last whose line starts no later than the entry
#pragma unroll
            for (int gap = 16; gap > 0; gap /= 2)
                if (__shfl_sync(~0U, start, lane + gap) <= own + 32 * b) lane += gap;
            const Real term = values[b] * __shfl_sync(~0U, factor, lane);
            if (own + 32 * b < end) ((Real *)a.terms)[own + 32 * b] = term;
        }
    }
}
