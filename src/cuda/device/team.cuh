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

    void add(int k, int e, T x, bool counts = true) {
        T &way = pending[(k * S::width + e) % ways];
        way = Op::apply(way, counts ? x : Op::identity());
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
template <class S> constexpr bool sn_spans_warps = S::columns ? S::team > 1 : S::team > 32;

// Totals go together so that they share barriers.
template <class S, class... Totals> void sn_across_team(const sn_place<S> &place, Totals &...totals) {
    (totals.across_warp(), ...);
    if constexpr (sn_spans_warps<S>) {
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

// --- sn_cluster_arrive sn_cluster_wait sn_mailbox
inline void sn_cluster_arrive() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
inline void sn_cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// Counts the bytes that the blocks of a cluster send into this block's shared memory. Waiting for them is much quicker
// than a cluster barrier that orders all memory.
struct sn_mailbox {
    u64 state;

    static u32 near(const void *shared) {
        return __cvta_generic_to_shared(shared);
    }
    static u32 far(const void *shared, int rank) {
        u32 address;
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(near(shared)), "r"(rank));
        return address;
    }

    void open() {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(near(this))
                     : "memory");
    }
    void send(u32 word, u32 *to, int rank) {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(far(to, rank)),
            "r"(word), "r"(far(this, rank))
            : "memory");
    }
    void expect(u32 bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(near(this)), "r"(bytes) : "memory");
    }
    bool received(u32 parity) {
        u32 done;
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(near(this)), "r"(parity)
                     : "memory");
        return done;
    }
};

// --- sn_cluster
// The parts of a row are a cluster, and send their totals to each other.
struct sn_cluster {
    int turn = 0;

    // Two take turns, since a block may be one stage ahead of another.
    static sn_mailbox &mailbox(int turn) {
        __shared__ sn_mailbox boxes[2];
        return boxes[turn % 2];
    }

    template <class Total> static auto &inbox(const typename Total::Place &place, int part) {
        __shared__ typename Total::Values entries[8][Total::Place::slots];
        return entries[part][place.slot];
    }

    sn_cluster() {
        if (threadIdx.x < 2) mailbox(threadIdx.x).open();
        sn_cluster_arrive();
    }

    template <class Total> void send(const typename Total::Place &place, const Total &total, int rank) const {
        u32 words[sizeof total.value / 4];
        memcpy(words, &total.value, sizeof words);
#pragma unroll
        for (int i = 0; i < sizeof words / 4; i++)
            mailbox(turn).send(words[i], (u32 *)&inbox<Total>(place, place.part) + i, rank);
    }

    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        sn_across_team(place, totals...);
        if (turn == 0) sn_cluster_wait(); // until every block has opened its mailboxes
        if (threadIdx.x == 0) mailbox(turn).expect(place.parts * place.slots * (sizeof totals.value + ... + 0));
#pragma unroll 1
        for (int rank = place.member; rank < place.parts; rank += S::team) (send(place, totals, rank), ...);
        while (!mailbox(turn).received(turn / 2 % 2)) continue;
        turn++;
        (totals.clear(), ...);
#pragma unroll
        for (int part = 0; part < 8; part++)
            if (part < place.parts) (totals.merge(inbox<Totals>(place, part)), ...);
        return true;
    }
};

// --- sn_arrive
// Counts a block in, and gives whether it is the last, which then sees what the others wrote. The amounts add up to
// 2^31. So the last flips the top bit, and leaves the rest at zero for the next time.
inline bool sn_arrive(u32 *counter, u32 part, u32 parts) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        u32 amount = part == 0 ? 0x80000000 - (parts - 1) : 1, before;
        asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(counter), "r"(amount)
                     : "memory");
        last = (before ^ (before + amount)) >> 31;
    }
    return __syncthreads_or(last);
}

// --- sn_last
// The parts of a row leave their totals in global memory, and the last to arrive adds them up.
struct sn_last {
    u32 *counters;
    u64 *partials;

    template <class Total> auto *entries(const typename Total::Place &place) const {
        constexpr int cells = Total::Place::slots * Total::rows;
        u64 *region = partials + (u64(Total::id) * gridDim.x + place.tile * place.parts) * cells;
        return (typename Total::Values *)region + place.slot;
    }

    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        constexpr int slots = sn_place<S>::slots;
        sn_across_team(place, totals...);
        if (place.member == 0) ((entries<Totals>(place)[place.part * slots] = totals.value), ...);
        if (!sn_arrive(counters + place.tile, place.part, place.parts)) return false;
        (totals.clear(), ...);
#pragma unroll 4
        for (int part = place.member; part < place.parts; part += S::team)
            (totals.merge(entries<Totals>(place)[part * slots]), ...);
        sn_across_team(place, totals...);
        return true;
    }
};

// --- sn_letter
// Eight bytes and a stamp that says when they were written. They move as one, so a reader needs no fence.
struct alignas(16) sn_letter {
    u64 content, stamp;

    void write(u64 what, u64 when) {
        asm volatile("{.reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.gpu.global.b128 [%0], both;}" ::"l"(this),
                     "l"(what), "l"(when)
                     : "memory");
    }
    bool read(u64 &what, u64 when) const {
        u64 found;
        asm volatile("{.reg .b128 both; ld.relaxed.gpu.global.b128 both, [%2]; mov.b128 {%0, %1}, both;}"
                     : "=l"(what), "=l"(found)
                     : "l"(this)
                     : "memory");
        return found == when;
    }
};

// --- sn_grid
// All blocks are resident, and the parts of a row wait for each other's letters. The memory starts as zeros and holds
// nothing else: a counter of launches, and then the letters.
struct sn_grid {
    sn_letter *letters;
    u32 turn = 0; // the tiles that this block has finished

    static u64 &launch() {
        __shared__ u64 number;
        return number;
    }

    // The blocks add exactly 2^20 in all, so each finds the same high bits.
    // The first barrier of `combine` passes the number on to the other threads.
    explicit sn_grid(sn_letter *memory) : letters(memory + 1) {
        const u64 amount = blockIdx.x == 0 ? (1 << 20) - (gridDim.x - 1) : 1;
        if (threadIdx.x == 0) launch() = atomicAdd(&memory->content, amount) >> 20;
    }

    // A block may be one tile ahead of those that read its letters, so two sets of them take turns.
    u64 stamp() const {
        return 2 * (launch() + 1) + turn / 2 % 2;
    }

    template <class Total> static constexpr int count = (sizeof(typename Total::Values) + 7) / 8;

    template <class Total> sn_letter *address(const typename Total::Place &place, int part) const {
        constexpr int slots = Total::Place::slots;
        const u32 first = ((2 * Total::id + turn % 2) * gridDim.x + blockIdx.x - place.part) * slots * Total::rows;
        return letters + (first + (part * slots + place.slot) * count<Total>);
    }

    template <class Total> void send(const typename Total::Place &place, const Total &total) const {
        u64 words[count<Total>] = {};
        memcpy(words, &total.value, sizeof total.value);
#pragma unroll
        for (int i = 0; i < count<Total>; i++) address<Total>(place, place.part)[i].write(words[i], stamp());
    }

    template <class Total> void receive(const typename Total::Place &place, Total &total, int part) const {
        u64 words[count<Total>];
        for (bool whole = false; !whole;) {
            whole = true;
#pragma unroll
            for (int i = 0; i < count<Total>; i++) whole &= address<Total>(place, part)[i].read(words[i], stamp());
        }
        typename Total::Values values;
        memcpy(&values, words, sizeof values);
        total.merge(values);
    }

    template <class S, class... Totals> bool combine(const sn_place<S> &place, Totals &...totals) {
        sn_across_team(place, totals...);
        if constexpr (!sn_spans_warps<S>) __syncthreads();
        if (place.member == 0) (send(place, totals), ...);
        (totals.clear(), ...);
#pragma unroll 1
        for (int part = place.member; part < place.parts; part += S::team) (receive(place, totals, part), ...);
        __syncthreads();
        sn_across_team(place, totals...);
        return true;
    }
};
