// Applies sorted entries to the destination, without atomics. scatter_layout.h has the terms.

inline u64 entry_at(const sn_apply_work &a, int i) {
    return u32(i) < a.count ? a.sorted[i] : SN_NO_ENTRY;
}

inline u64 position_at(const sn_apply_work &a, int i) {
    return entry_at(a, i) >> a.source_bits;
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
    const addresses at(mine);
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
        Value loaded[BATCH][POINTS] = {};
        Element old[BATCH][POINTS] = {};
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            if constexpr (CARRIES)
                memcpy(loaded[b], &entries[b], sizeof(Value));
            else if (ADDS ? entries[b] != SN_NO_ENTRY : ends_run[b])
                at.load_values(u32(entries[b]) & ((1U << a.source_bits) - 1), loaded[b]);
            if (ADDS && ends_run[b]) at.load_old(entries[b] >> a.source_bits, old[b]);
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
#if ADDS
            const u32 ends = TEAM == 32 ? -u32(ends_run[b]) : __ballot_sync(~0U, ends_run[b]);
            sums run = widened(loaded[b]);
            add_earlier(run, carry, ends);
            if (began_before && ends_run[b] && (TEAM == 32 || way == (__ffs(ends) - 1) / TEAM))
                mine.keep(a.heads, span, run);
            else if (ends_run[b])
                at.add(entries[b] >> a.source_bits, old[b], run);
            began_before &= !ends;
#else
            if (ends_run[b]) at.overwrite(entries[b] >> a.source_bits, loaded[b]);
#endif
        }
    }
    if (ADDS && way == 0 && position_at(a, end - 1) == position_at(a, end))
        mine.keep(began_before ? a.heads : a.tails, span, carry);
}

// Neighbouring warps take what is nearest in memory: the slabs of one span, unless its points lie far apart.
inline void apply_spans(const sn_apply_work &a, int block, int blocks) {
    constexpr int WARPS = THREADS / 32;
    for (i64 task = i64(block) * WARPS + threadIdx.x / 32; task < a.spans * a.slabs; task += i64(blocks) * WARPS) {
        const i64 period = TEAM_LOG ? a.slabs : a.spans, slow = divide(task, period), fast = task - slow * period;
        apply_span(a, TEAM_LOG ? slow : fast, share(a, TEAM_LOG ? fast : slow));
    }
}

#if ADDS
constexpr int LONG_SPANS = 4 * BATCH;

// The run that is open at the end of a span, if it began there.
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
        tail.add(heads);
        const addresses at(mine);
        Element old[POINTS];
        at.load_old(position, old);
        at.add(position, old, tail);
    }
};

inline void finish_together(const crossing &run) {
    sums total = run.add_heads(threadIdx.x >> TEAM_LOG, THREADS >> TEAM_LOG);
    if (add_teams(total)) run.finish(total);
}

// Finishes the runs that cross spans. A team does a short one by itself, and the block takes the long ones in turn.
inline void join_spans(const sn_apply_work &a, int block, int blocks) {
    constexpr int TEAMS = THREADS / TEAM;
    __shared__ u16 long_teams[TEAMS];
    __shared__ u32 long_count;
    // Long runs are often neighbours. If several could begin in a block's neighbouring spans, it takes distant ones.
    const int start = TEAMS > LONG_SPANS ? block : block * TEAMS, gap = TEAMS > LONG_SPANS ? blocks : 1;
    for (i64 first = start; first < a.spans * a.slabs; first += i64(blocks) * TEAMS) {
        const auto run_of = [&](int team) { return crossing(a, first + i64(team) * gap); };
        if (threadIdx.x == 0) long_count = 0;
        __syncthreads();
        const crossing run = run_of(threadIdx.x / TEAM);
        const bool is_long = run.reaches(LONG_SPANS);
        if (run.is_real()) {
            if (!is_long)
                run.finish(run.add_heads(0, 1));
            else if (threadIdx.x % TEAM == 0)
                long_teams[atomicAdd(&long_count, 1U)] = threadIdx.x / TEAM;
        }
        __syncthreads();
        for (u32 i = 0; i < long_count; i++) finish_together(run_of(long_teams[i]));
        __syncthreads();
    }
}
#endif
