// Reductions: within a thread, across a team, and across the blocks that share a row. Every step combines in a fixed
// order, and leaves the same bits in all the threads that take part.

// --- sn_extreme
template <class T> T sn_extreme(bool highest) {
    if constexpr (sn_is_float<T>) return __uint_as_float(highest ? 0x7f800000 : 0xff800000);
    const u64 most = ~u64(0) >> (65 - 8 * sizeof(T));
    return T(highest ? most : ~most);
}

// --- sn_by_add
template <class T> struct sn_by_add {
    static constexpr bool rounds = sn_is_float<T>;
    static T identity() {
        return 0;
    }
    static T apply(T x, T y) {
        return sn_add(x, y);
    }
};

// --- sn_by_mul
template <class T> struct sn_by_mul {
    static constexpr bool rounds = false; // its error does not depend on the order
    static T identity() {
        return 1;
    }
    static T apply(T x, T y) {
        return sn_mul(x, y);
    }
};

// --- sn_by_maximum
template <class T> struct sn_by_maximum {
    static constexpr bool rounds = false;
    static T identity() {
        return sn_extreme<T>(false);
    }
    static T apply(T x, T y) {
        return sn_maximum(x, y);
    }
};

// --- sn_by_minimum
template <class T> struct sn_by_minimum {
    static constexpr bool rounds = false;
    static T identity() {
        return sn_extreme<T>(true);
    }
    static T apply(T x, T y) {
        return sn_minimum(x, y);
    }
};

// --- sn_total
// One REDUCE instruction's state in one thread. Each ID has shared memory of its own.
template <class S, template <class> class By, class T, int ID> struct sn_total {
    using Op = By<T>;
    using Place = sn_place<S>;
    static constexpr int id = ID, rows = Place::row_width, ways = rows > 4 ? rows : 4;
    // A team's members lie `gap` threads apart, `together` of them in each warp.
    static constexpr int gap = S::columns ? Place::slots : 1;
    static constexpr int together = gap >= 32 ? 1 : S::team < 32 / gap ? S::team : 32 / gap;
    static constexpr int groups = S::team / together;

    struct alignas(sizeof(T) * rows < 16 ? sizeof(T) * rows : 16) Values {
        T at[rows];
    } value;
    T pending[ways], lost[rows];

    sn_total() {
        clear();
#pragma unroll
        for (int i = 0; i < ways; i++) pending[i] = Op::identity(), lost[i % rows] = 0;
    }

    void clear() {
#pragma unroll
        for (int r = 0; r < rows; r++) value.at[r] = Op::identity();
    }

    void merge(const Values &other) {
#pragma unroll
        for (int r = 0; r < rows; r++) value.at[r] = Op::apply(value.at[r], other.at[r]);
    }

    void add(int k, int e, T x) {
        T &way = pending[(k * S::width + e) % ways];
        way = Op::apply(way, x);
    }

    // Ends a chunk. A long row has many, so the running sum keeps what it loses to rounding (Knuth's two-sum).
    void flush() {
#pragma unroll
        for (int i = ways - 1; i >= rows; i--) {
            T &lower = pending[i - (i >= 2 ? 2 : 1)];
            lower = Op::apply(lower, pending[i]);
            pending[i] = Op::identity();
        }
#pragma unroll
        for (int r = 0; r < rows; r++) {
            const T before = value.at[r], after = S::held ? pending[r] : Op::apply(before, pending[r]);
            if constexpr (Op::rounds && !S::held) {
                const T taken = after - before;
                lost[r] += (before - (after - taken)) + (pending[r] - taken);
            }
            value.at[r] = after;
            pending[r] = Op::identity();
        }
    }

    // After an infinity, what was lost is NaN and means nothing.
    void settle() {
        if constexpr (Op::rounds && !S::held) {
#pragma unroll
            for (int r = 0; r < rows; r++) value.at[r] += isfinite(lost[r]) ? lost[r] : 0;
        }
    }

    void across_warp() {
#pragma unroll
        for (int i = 0; i < rows * 5; i++) {
            T &mine = value.at[i % rows];
            if (1 << i / rows < together) mine = Op::apply(mine, __shfl_xor_sync(~0U, mine, gap << i / rows));
        }
    }

    static Values &board(const Place &place, int group) {
        __shared__ Values entries[groups][Place::slots];
        return entries[group][place.slot];
    }

    void post(const Place &place) const {
        if (place.member % together == 0) board(place, place.member / together) = value;
    }

    void collect(const Place &place) {
        value = board(place, 0);
#pragma unroll
        for (int group = 1; group < groups; group++) merge(board(place, group));
    }
};

// --- sn_across_team
// Totals go together so that they share barriers.
template <class S, class... Totals> void sn_across_team(const sn_place<S> &place, Totals &...totals) {
    (totals.across_warp(), ...);
    if constexpr (S::columns ? S::team > 1 : S::team > 32) {
        (totals.post(place), ...);
        __syncthreads();
        (totals.collect(place), ...);
    } else {
        __syncwarp();
    }
}

// --- sn_alone
// Each kind of link has `combine`, which gives whether this block has the rows' totals and goes on.
struct sn_alone {
    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        sn_across_team(place, totals...);
        return true;
    }
};

// --- sn_cluster_arrive sn_cluster_wait sn_in_block
inline void sn_cluster_arrive(bool publishes) {
    if (publishes)
        asm volatile("barrier.cluster.arrive.release;" ::: "memory");
    else
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
inline void sn_cluster_wait() {
    asm volatile("barrier.cluster.wait.acquire;" ::: "memory");
}
// The same variable in the shared memory of another block of the cluster.
template <class T> T *sn_in_block(T *mine, int rank) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(mine) : "r"(rank));
    return mine;
}

// --- sn_cluster
// The parts of a row are a cluster, and write their totals into each other's shared memory.
struct sn_cluster {
    bool started = false; // a block's memory may be written only once that block is known to run

    sn_cluster() {
        sn_cluster_arrive(false);
    }

    template <class Total> static auto &inbox(const typename Total::Place &place, int part) {
        __shared__ typename Total::Values entries[8][Total::Place::slots];
        return entries[part][place.slot];
    }

    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        sn_across_team(place, totals...);
        if (!started) sn_cluster_wait();
        started = true;
#pragma unroll 1
        for (int to = place.member; to < place.parts; to += S::team)
            ((*sn_in_block(&inbox<Totals>(place, place.part), to) = totals.value), ...);
        sn_cluster_arrive(true);
        sn_cluster_wait();
        (totals.clear(), ...);
#pragma unroll 1
        for (int part = 0; part < place.parts; part++) (totals.merge(inbox<Totals>(place, part)), ...);
        return true;
    }
};

// --- sn_count_in sn_read_count
inline u32 sn_count_in(u32 *counter, u32 amount) {
    u32 before;
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(amount) : "memory");
    return before;
}
inline u32 sn_read_count(const u32 *counter) {
    u32 count;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return count;
}

// --- sn_arrive
// Counts a block in, and gives whether it is the last; with ALL, it waits for that one. The amounts add up to 2^31. So
// the last flips the top bit, and leaves the rest at zero for the next time.
template <bool ALL> bool sn_arrive(u32 *counter, u32 part, u32 parts) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        const u32 amount = part == 0 ? 0x80000000 - (parts - 1) : 1, before = sn_count_in(counter, amount);
        last = (before ^ (before + amount)) >> 31;
        while (ALL && !last) last = (before ^ sn_read_count(counter)) >> 31;
    }
    return __syncthreads_or(last);
}

// --- sn_meeting
// The parts of a row leave their totals in global memory, and count themselves in. With ALL they wait for each other,
// which needs them to be resident at once; otherwise the last to arrive goes on alone.
template <bool ALL> struct sn_meeting {
    u32 *counters;
    u64 *partials;
    int turn = 0; // alternates from row to row, since a block may be one row ahead of those that read its totals

    template <class Total> auto *entries(const typename Total::Place &place) const {
        constexpr int cells = Total::Place::slots * Total::rows;
        u64 *region = partials + (u64(Total::id * (1 + ALL) + turn) * gridDim.x + (blockIdx.x - place.part)) * cells;
        return (typename Total::Values *)region + place.slot;
    }

    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        constexpr int slots = sn_place<S>::slots;
        sn_across_team(place, totals...);
        if (place.member == 0) ((entries<Totals>(place)[place.part * slots] = totals.value), ...);
        if (!sn_arrive<ALL>(counters + blockIdx.x / u32(place.parts), place.part, place.parts)) return false;
        (totals.clear(), ...);
#pragma unroll 4
        for (int part = place.member; part < place.parts; part += S::team)
            (totals.merge(entries<Totals>(place)[part * slots]), ...);
        sn_across_team(place, totals...);
        return true;
    }
};
