// The kernels that follow a sort.

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    sinter_scatter_apply(const __grid_constant__ sn_apply_work a) {
    sn_await_predecessor();
    apply_spans(a, blockIdx.x, gridDim.x);
}

#if ADDS
extern "C" __global__ void __launch_bounds__(THREADS) sinter_scatter_join(const __grid_constant__ sn_apply_work a) {
    sn_await_predecessor();
    join_spans(a, blockIdx.x, gridDim.x);
}
#endif
