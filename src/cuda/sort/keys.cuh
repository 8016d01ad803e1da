// Reads the keys from `first` on, `gap` apart. Those from `end` on come out as 0. All the loads are in flight together.
template <int N, class Index> void load_keys(const sn_keys &keys, Index first, Index gap, Index end, u64 (&loaded)[N]) {
    const auto load_from = [&](const auto *words) {
#pragma unroll
        for (int k = 0; k < N; k++) loaded[k] = first + gap * k < end ? words[first + gap * k] : 0;
    };
    if (keys.size == 8)
        load_from((const i64 *)keys.at);
    else
        load_from((const i32 *)keys.at);
    sn_fault fault;
#pragma unroll
    for (int k = 0; k < N; k++) loaded[k] = fault.bound(i64(loaded[k]), keys.limit, true);
    fault.report(keys.fault);
}
