// Applies sorted entries to the destination, without atomics. scatter_layout.h has the terms, and the text before this
// file defines Element, Value, Sum, ADDS, TEAM_LOG, a thread's POINTS and the BATCH of entries that it loads at once.

constexpr int TEAM = 1 << TEAM_LOG;

inline u64 entry_at(const sn_apply_work &a, int i) {
    return u32(i) < a.count ? a.sorted[i] : SN_NO_ENTRY;
}

inline u64 position_at(const sn_apply_work &a, int i) {
    return entry_at(a, i) >> a.source_bits;
}

// Adding to -0 changes nothing, not even a zero's sign.
struct sums {
    Sum at[POINTS];

    void clear() {
#pragma unroll
        for (int n = 0; n < POINTS; n++) at[n] = Sum(-0.0);
    }
    void add(const sums &other) {
#pragma unroll
        for (int n = 0; n < POINTS; n++) at[n] = sn_add(at[n], other.at[n]);
    }
    sums of_lane(int lane) const {
        sums theirs;
#pragma unroll
        for (int n = 0; n < POINTS; n++) theirs.at[n] = __shfl_sync(~0U, at[n], lane & 31);
        return theirs;
    }
};

// One thread's points of a slab. They lie a team apart, so that neighbouring threads have neighbouring points.
struct share {
    const sn_apply_work &a;
    i64 first;

    share(const sn_apply_work &a, i64 slab) : a(a), first((slab * POINTS << TEAM_LOG) + (threadIdx.x & (TEAM - 1))) {}

    template <class Work> void each(Work work) const {
#pragma unroll
        for (int n = 0; n < POINTS; n++)
            if (first + (n << TEAM_LOG) < a.points) work(n, first + (n << TEAM_LOG));
    }

    void keep(void *all, int span, const sums &kept) const {
        each([&](int n, i64 point) { ((Sum *)all)[span * a.points + point] = kept.at[n]; });
    }
    void fetch(const void *all, int span, sums &kept) const {
        each([&](int n, i64 point) { kept.at[n] = ((const Sum *)all)[span * a.points + point]; });
    }
};

inline Element added(Element old, Sum sum) {
    return sn_narrow<Element>(sn_cast<Element>(sn_add(Sum(sn_widen(old)), sum)));
}

// A warp's teams have consecutive entries. Given the lanes whose entries end a run, this adds to each team's `sums`
// those of its run's earlier entries, and leaves in `carry` that of the run that stays open.
inline void add_earlier(sums &own, sums &carry, u32 ends) {
    const int lane = threadIdx.x % 32;
    const u32 ends_before = ends & ((1U << (lane & -TEAM)) - 1);
    for (int gap = TEAM; gap < 32 && ends != ~0U; gap *= 2) {
        const sums earlier = own.of_lane(lane - gap);
        if (lane - gap >= 32 - __clz(ends_before)) own.add(earlier);
    }
    if (!ends_before) own.add(carry);
    if (ends >> 31)
        carry.clear();
    else
        carry = TEAM == 32 ? own : own.of_lane(32 - TEAM + lane % TEAM);
}

// Finishes the runs that lie inside a warp's span, and leaves the sums of those that cross its ends.
inline void apply_span(const sn_apply_work &a, int span, const share &mine) {
    const Value *values[POINTS];
    Element *targets[POINTS];
    mine.each([&](int n, i64 point) {
        values[n] = (const Value *)a.values + offset_of(a, a.value_strides, point);
        targets[n] = (Element *)a.destination + offset_of(a, a.destination_strides, point);
    });
    const int first = span * a.span, end = min(first + a.span, a.count);
    const int ways = 32 >> TEAM_LOG, way = threadIdx.x % 32 >> TEAM_LOG;
    bool began_before = ADDS && position_at(a, first - 1) == position_at(a, first);
    sums carry;
    carry.clear();
#pragma unroll 1
    for (int base = first; base < end; base += BATCH * ways) {
        u64 entries[BATCH];
        bool ends_run[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            entries[b] = entry_at(a, base + b * ways + way);
            ends_run[b] = entries[b] >> a.source_bits != position_at(a, base + b * ways + way + 1);
        }
        const auto target = [&](int b) { return i64(entries[b] >> a.source_bits) * a.position_stride; };
        Value loaded[BATCH][POINTS] = {};
        Element old[BATCH][POINTS] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            const i64 source = (u32(entries[b]) & ((1U << a.source_bits) - 1)) * a.value_stride;
            if (ADDS ? entries[b] != SN_NO_ENTRY : ends_run[b])
                mine.each([&](int n, i64) { loaded[b][n] = values[n][source]; });
            if (ADDS && ends_run[b]) mine.each([&](int n, i64) { old[b][n] = targets[n][target(b)]; });
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
#if ADDS
            const u32 ends = TEAM == 32 ? -u32(ends_run[b]) : __ballot_sync(~0U, ends_run[b]);
            sums run;
#pragma unroll
            for (int n = 0; n < POINTS; n++) run.at[n] = sn_widen(loaded[b][n]);
            add_earlier(run, carry, ends);
            if (began_before && ends_run[b] && (TEAM == 32 || way == (__ffs(ends) - 1) / TEAM))
                mine.keep(a.heads, span, run);
            else if (ends_run[b])
                mine.each([&](int n, i64) { targets[n][target(b)] = added(old[b][n], run.at[n]); });
            began_before &= !ends;
#else
            if (ends_run[b])
                mine.each([&](int n, i64) { targets[n][target(b)] = sn_narrow<Element>(sn_widen(loaded[b][n])); });
#endif
        }
    }
    if (ADDS && way == 0 && position_at(a, end - 1) == position_at(a, end))
        mine.keep(began_before ? a.heads : a.tails, span, carry);
}

// Calls work(task) for each group of 2^`size_log` threads. Its task may be past the last.
template <class Work> void for_each_task(const sn_apply_work &a, int size_log, Work work) {
    sn_await_predecessor();
    const int groups = SN_SCATTER_THREADS >> size_log;
    for (i64 first = i64(blockIdx.x) * groups; first < a.spans * a.slabs; first += i64(gridDim.x) * groups)
        work(first + (threadIdx.x >> size_log));
}

// Neighbouring warps take what is nearest in memory: the slabs of one span, unless its points lie far apart.
extern "C" __global__ void __launch_bounds__(SN_SCATTER_THREADS, RESIDENT)
    sinter_scatter_apply(const __grid_constant__ sn_apply_work a) {
    for_each_task(a, 5, [&](i64 task) {
        const i64 period = TEAM_LOG ? a.slabs : a.spans, slow = divide(task, period), fast = task - slow * period;
        if (task < a.spans * a.slabs) apply_span(a, TEAM_LOG ? slow : fast, share(a, TEAM_LOG ? fast : slow));
    });
}

#if ADDS
constexpr int LONG_SPANS = 4 * BATCH;

// The run that is open at the end of a span, if it began there. A team's neighbours have the next spans, so that the
// slabs of a long run go to different blocks.
struct crossing {
    const sn_apply_work &a;
    i64 slab;
    int span;
    u64 position;

    crossing(const sn_apply_work &a, i64 task) : a(a), slab(divide(task, a.spans)), span(task - slab * a.spans) {
        position = position_at(a, min((span + 1) * a.span, a.count) - 1);
    }

    bool reaches(int spans_on) const {
        return span + spans_on < a.spans && position_at(a, (span + spans_on) * a.span) == position;
    }
    bool is_real() const {
        return (slab < a.slabs) & reaches(1) & (position_at(a, span * a.span - 1) != position);
    }

    // One way's part of the sums that the later spans have left.
    sums add_heads(int way, int ways) const {
        const share mine(a, slab);
        sums total;
        total.clear();
        bool goes_on = true;
#pragma unroll 1
        for (int on = 1 + way; goes_on; on += BATCH * ways) {
            bool reached[BATCH];
            sums heads[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; b++) reached[b] = reaches(on + b * ways);
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                heads[b].clear();
                if (reached[b]) mine.fetch(a.heads, span + on + b * ways, heads[b]);
            }
#pragma unroll
            for (int b = 0; b < BATCH; b++) total.add(heads[b]);
            goes_on = reached[BATCH - 1];
        }
        return total;
    }

    void finish(const sums &heads) const {
        const share mine(a, slab);
        sums tail;
        mine.fetch(a.tails, span, tail);
        mine.each([&](int n, i64 point) {
            Element &target =
                ((Element *)
                     a.destination)[i64(position) * a.position_stride + offset_of(a, a.destination_strides, point)];
            target = added(target, sn_add(tail.at[n], heads.at[n]));
        });
    }
};

inline void finish_together(const sn_apply_work &a, const crossing &run) {
    __shared__ sums board[SN_SCATTER_THREADS];
    sums total = run.add_heads(threadIdx.x >> TEAM_LOG, SN_SCATTER_THREADS >> TEAM_LOG);
    for (int gap = TEAM; gap < 32; gap *= 2) total.add(total.of_lane(threadIdx.x ^ gap));
    board[threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.x < TEAM) {
        for (int other = 32; other < SN_SCATTER_THREADS; other += 32) total.add(board[other + threadIdx.x]);
    }
    __syncthreads();
    if (threadIdx.x < TEAM) run.finish(total);
}

// Finishes the runs that cross spans. A team does a short one by itself, and the block takes the long ones in turn.
extern "C" __global__ void __launch_bounds__(SN_SCATTER_THREADS)
    sinter_scatter_join(const __grid_constant__ sn_apply_work a) {
    __shared__ i64 long_tasks[SN_SCATTER_THREADS];
    __shared__ u32 long_count;
    for_each_task(a, TEAM_LOG, [&](i64 task) {
        if (threadIdx.x == 0) long_count = 0;
        __syncthreads();
        const crossing run(a, task);
        const bool is_long = run.reaches(LONG_SPANS);
        if (run.is_real()) {
            if (!is_long)
                run.finish(run.add_heads(0, 1));
            else if (threadIdx.x % TEAM == 0)
                long_tasks[atomicAdd(&long_count, 1U)] = task;
        }
        __syncthreads();
        for (u32 i = 0; i < long_count; i++) finish_together(a, crossing(a, long_tasks[i]));
        __syncthreads();
    });
}
#endif
