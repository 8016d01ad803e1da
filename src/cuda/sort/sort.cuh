// Each step of the sort as a kernel of its own.

extern "C" __global__ void __launch_bounds__(SN_RANK_THREADS) sinter_sort_rank(const __grid_constant__ sn_sort_work a) {
    sn_await_predecessor();
    rank_entries<SN_RANK_THREADS>(a, blockIdx.x);
}

extern "C" __global__ void __launch_bounds__(SN_SORT_THREADS)
    sinter_sort_count(const __grid_constant__ sn_sort_work a) {
    sn_await_predecessor();
    count_digits(sort_pass{a, a.pass}, blockIdx.x);
}

extern "C" __global__ void __launch_bounds__(SN_SORT_THREADS, 2)
    sinter_sort_move(const __grid_constant__ sn_sort_work a) {
    sn_await_predecessor();
    move_by_digit(sort_pass{a, a.pass}, blockIdx.x);
}
