// Scatter without float atomics. The entries are sorted by position, stably, and then one thread for each position
// and point applies them in order. scatter.c defines Element, Value, Sum, `adds` and the constants before this text.

struct entry {
    i64 position, source;
};

// As in scatter.c.
struct job {
    const i64 *positions;
    const entry *from; // NULL before the first pass of the sort
    entry *sorted;
    i64 *counts; // for each digit, each span's count and then the total
    Sum *sums;
    Element *destination;
    const Value *values;
    i64 count, points, lanes, position_stride, value_stride;
    i64 spans, span, shift; // of a pass of the sort
    i64 level, levels;      // of the sums
    i64 rank, sizes[MAX_DIMS], destination_strides[MAX_DIMS], value_strides[MAX_DIMS];
};

#define KERNEL(name) extern "C" __global__ void sinter_scatter_##name(const __grid_constant__ job a)

// A short list: a warp finds one entry's place by counting those that go before it.
KERNEL(rank) {
    sn_await_predecessor();
    const int mine = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (mine >= a.count) return;
    const i64 position = a.positions[mine];
    int place = 0;
#pragma unroll 4
    for (int i = threadIdx.x % 32; i < a.count; i += 32) place += a.positions[i] < position + (i < mine);
    for (int gap = 1; gap < 32; gap *= 2) place += __shfl_xor_sync(~0U, place, gap);
    if (threadIdx.x % 32 == 0) a.sorted[place] = {position, mine};
}

// A long one takes three kernels for each digit of the positions. Their blocks are single warps.
inline entry entry_at(const job &a, i64 i) {
    return a.from ? a.from[i] : entry{a.positions[i], i};
}

inline i64 *counts_of(const job &a, int digit) {
    return a.counts + digit * (a.spans + 1);
}

// The sum over the lanes before this one, added to `total`, which then grows by the whole warp's.
inline i64 scan(i64 count, i64 &total) {
    i64 sum = count;
    for (int gap = 1; gap < 32; gap *= 2) {
        const i64 lower = __shfl_up_sync(~0U, sum, gap);
        if (threadIdx.x >= gap) sum += lower;
    }
    const i64 before = total + sum - count;
    total += __shfl_sync(~0U, sum, 31);
    return before;
}

KERNEL(count) {
    __shared__ u32 counts[DIGITS];
    for (int digit = threadIdx.x; digit < DIGITS; digit += 32) counts[digit] = 0;
    __syncthreads();
    sn_await_predecessor();
    const i64 first = blockIdx.x * a.span, end = min(first + a.span, a.count);
#pragma unroll 4
    for (i64 i = first + threadIdx.x; i < end; i += 32)
        atomicAdd(&counts[entry_at(a, i).position >> a.shift & (DIGITS - 1)], 1U);
    __syncthreads();
    for (int digit = threadIdx.x; digit < DIGITS; digit += 32) counts_of(a, digit)[blockIdx.x] = counts[digit];
}

KERNEL(scan) {
    sn_await_predecessor();
    i64 *counts = counts_of(a, blockIdx.x), total = 0;
    const i64 share = (a.spans + 31) / 32, first = threadIdx.x * share, end = min(first + share, a.spans);
    i64 mine = 0;
    for (i64 i = first; i < end; i++) mine += counts[i];
    i64 before = scan(mine, total);
    for (i64 i = first; i < end; i++) {
        const i64 count = counts[i];
        counts[i] = before;
        before += count;
    }
    if (threadIdx.x == 0) counts[a.spans] = total;
}

KERNEL(move) {
    __shared__ i64 next[DIGITS];
    sn_await_predecessor();
    i64 total = 0;
    for (int digit = threadIdx.x; digit < DIGITS; digit += 32)
        next[digit] = scan(counts_of(a, digit)[a.spans], total) + counts_of(a, digit)[blockIdx.x];
    const i64 first = blockIdx.x * a.span, end = min(first + a.span, a.count);
    for (i64 base = first; base < end; base += 32) {
        const bool real = base + threadIdx.x < end;
        const entry mine = real ? entry_at(a, base + threadIdx.x) : entry{};
        const int digit = real ? mine.position >> a.shift & (DIGITS - 1) : DIGITS;
        const u32 alike = __match_any_sync(~0U, digit), earlier = alike & ((1U << threadIdx.x) - 1);
        __syncthreads();
        if (real) a.sorted[next[digit] + __popc(earlier)] = mine;
        __syncthreads();
        if (real && !earlier) next[digit] += __popc(alike);
    }
}

inline i64 divide(i64 n, i64 d) {
    return (n | d) >> 32 ? n / d : u32(n) / u32(d);
}

__noinline__ i64 nested_offset(const job &a, const i64 *strides, i64 point) {
    i64 offset = 0;
#pragma unroll 1
    for (int d = a.rank - 1; d > 0; d--) {
        const i64 rest = divide(point, a.sizes[d]);
        offset += (point - rest * a.sizes[d]) * strides[d];
        point = rest;
    }
    return offset + point * strides[0];
}

inline i64 offset_of(const job &a, const i64 *strides, i64 point) {
    return a.rank > 1 ? nested_offset(a, strides, point) : point * strides[0];
}

// One thread's points of an entry. They lie `lanes` apart, so that neighbouring threads have neighbouring points.
struct share {
    const job &a;
    i64 lane;
    const Value *values[SHARE];
    Sum sums[SHARE];

    share(const job &a, i64 lane) : a(a), lane(lane) {
        each([&](int n, i64 point) { values[n] = a.values + offset_of(a, a.value_strides, point); });
    }

    template <class Work> void each(Work work) const {
#pragma unroll
        for (int n = 0; n < SHARE; n++)
            if (n == 0 || lane + n * a.lanes < a.points) work(n, lane + n * a.lanes);
    }

    // A popular position would be one thread's long job. So level l has the sum of each aligned run of 2^(l·FAN_BITS)
    // entries that all have one position. Level 0 is the values themselves.
    Sum *run_sums(i64 level, i64 first) const {
        i64 run = first >> level * FAN_BITS;
        while (--level > 0) run += a.count >> level * FAN_BITS;
        return a.sums + run * a.points;
    }

    void add_run(i64 level, i64 first) {
        if (level > 0) {
            const Sum *run = run_sums(level, first);
            each([&](int n, i64 point) { sums[n] = sn_add(sums[n], run[point]); });
            return;
        }
        const i64 offset = a.sorted[first].source * a.value_stride;
        Value loaded[SHARE] = {};
        each([&](int n, i64) { loaded[n] = values[n][offset]; });
        each([&](int n, i64) { sums[n] = sn_add(sums[n], Sum(sn_widen(loaded[n]))); });
    }
};

inline bool is_run(const job &a, i64 level, i64 first) {
    const i64 length = i64(1) << level * FAN_BITS;
    return (first & (length - 1)) == 0 && first + length <= a.count &&
           a.sorted[first + length - 1].position == a.sorted[first].position;
}

// Calls work(i, lane) for each i below `count` and each lane.
template <class Work> void for_each(const job &a, i64 count, Work work) {
    sn_await_predecessor();
    for (i64 n = i64(blockIdx.x) * blockDim.x + threadIdx.x; n < count * a.lanes; n += i64(gridDim.x) * blockDim.x) {
        const i64 i = divide(n, a.lanes);
        work(i, n - i * a.lanes);
    }
}

KERNEL(sum) {
    for_each(a, a.count >> a.level * FAN_BITS, [&](i64 run, i64 lane) {
        const i64 first = run << a.level * FAN_BITS;
        if (!is_run(a, a.level, first)) return;
        share mine(a, lane);
        mine.each([&](int n, i64) { mine.sums[n] = 0; });
#pragma unroll 1
        for (i64 i = 0; i < 1 << FAN_BITS; i++) mine.add_run(a.level - 1, first + (i << (a.level - 1) * FAN_BITS));
        mine.each([&](int n, i64 point) { mine.run_sums(a.level, first)[point] = mine.sums[n]; });
    });
}

KERNEL(apply) {
    for_each(a, a.count, [&](i64 i, i64 lane) {
        // The first entry of a position adds them all up, or the last is written.
        const i64 position = a.sorted[i].position, neighbour = adds ? i - 1 : i + 1;
        if (neighbour >= 0 && neighbour < a.count && a.sorted[neighbour].position == position) return;
        share mine(a, lane);
        Element *targets[SHARE];
        mine.each([&](int n, i64 point) {
            targets[n] = a.destination + position * a.position_stride + offset_of(a, a.destination_strides, point);
        });
        decltype(sn_widen(Value())) loaded[SHARE] = {};
        const i64 offset = a.sorted[i].source * a.value_stride;
        mine.each([&](int n, i64) { loaded[n] = adds ? sn_widen(*targets[n]) : sn_widen(mine.values[n][offset]); });
        if constexpr (adds) {
            mine.each([&](int n, i64) { mine.sums[n] = loaded[n]; });
            do {
                i64 level = 0;
                while (level < a.levels && is_run(a, level + 1, i)) level++;
                mine.add_run(level, i);
                i += i64(1) << level * FAN_BITS;
            } while (i < a.count && a.sorted[i].position == position);
            mine.each([&](int n, i64) { loaded[n] = sn_cast<Element>(mine.sums[n]); });
        }
        mine.each([&](int n, i64) { *targets[n] = sn_narrow<Element>(loaded[n]); });
    });
}
