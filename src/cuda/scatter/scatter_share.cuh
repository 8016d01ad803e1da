// A thread's share of the points of an entry, and their sums. scatter_layout.h has the terms, and the text before this
// file defines Element, Value, Sum, ADDS, THREADS and the constants of an sn_scatter_kind.

constexpr int TEAM = 1 << TEAM_LOG;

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

inline sums widened(const Value (&values)[POINTS]) {
    sums wide;
#pragma unroll
    for (int n = 0; n < POINTS; n++) wide.at[n] = sn_widen(values[n]);
    return wide;
}

inline Element added(Element old, Sum sum) {
    return sn_narrow<Element>(sn_cast<Element>(sn_add(Sum(sn_widen(old)), sum)));
}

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

// Where a share's points are in the first value, and at the first position.
struct addresses {
    const share &mine;
    const Value *values[POINTS];
    Element *targets[POINTS];

    explicit addresses(const share &mine) : mine(mine) {
        const sn_apply_work &a = mine.a;
        mine.each([&](int n, i64 point) {
            values[n] = (const Value *)a.values + offset_of(a, a.value_strides, point);
            targets[n] = (Element *)a.destination + offset_of(a, a.destination_strides, point);
        });
    }

    void load_values(u32 source, Value (&loaded)[POINTS]) const {
        mine.each([&](int n, i64) { loaded[n] = values[n][source * mine.a.value_stride]; });
    }
    void load_old(i64 position, Element (&old)[POINTS]) const {
        mine.each([&](int n, i64) { old[n] = targets[n][position * mine.a.position_stride]; });
    }
    void overwrite(i64 position, const Value (&loaded)[POINTS]) const {
        mine.each([&](int n, i64) {
            targets[n][position * mine.a.position_stride] = sn_narrow<Element>(sn_widen(loaded[n]));
        });
    }
    void add(i64 position, const Element (&old)[POINTS], const sums &total) const {
        mine.each([&](int n, i64) { targets[n][position * mine.a.position_stride] = added(old[n], total.at[n]); });
    }
};

// The first `count` sources, in order. All the loads are in flight together.
template <int N> sums sum_of_values(const addresses &at, const u32 (&sources)[N], int count) {
    Value loaded[N][POINTS] = {};
#pragma unroll
    for (int k = 0; k < N; k++)
        if (k < count) at.load_values(sources[k], loaded[k]);
    sums total;
    total.clear();
#pragma unroll
    for (int k = 0; k < N && k < count; k++) total.add(widened(loaded[k]));
    return total;
}

// Adds up the totals of the block's teams in the first, and gives whether this thread is in that.
inline bool add_teams(sums &total) {
    __shared__ sums board[THREADS / 32][TEAM];
    for (int gap = TEAM; gap < 32; gap *= 2) total.add(total.of_lane(threadIdx.x ^ gap));
    if (threadIdx.x % 32 < TEAM) board[threadIdx.x / 32][threadIdx.x % 32] = total;
    __syncthreads();
    if (threadIdx.x < TEAM) {
        for (int warp = 1; warp < THREADS / 32; warp++) total.add(board[warp][threadIdx.x]);
    }
    __syncthreads();
    return threadIdx.x < TEAM;
}
