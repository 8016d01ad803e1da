// Which points a thread computes, and how it reaches their memory. cuda/strategy/strategy.h explains the terms, and S
// is the generated struct that holds a strategy's constants.

// --- sn_place
template <class S> struct sn_place {
    using index = typename S::index;
    static constexpr int step = S::columns ? 1 : S::width;      // along the row, of one item
    static constexpr int chunk = S::team * S::items * step;     // of the row, that a team covers at once
    static constexpr int slots = S::threads / S::team;          // teams in a block
    static constexpr int row_width = S::columns ? S::width : 1; // rows that a team has at once

    const int slot = S::columns ? threadIdx.x % slots : threadIdx.x / S::team;
    const int member = S::columns ? threadIdx.x / slots : threadIdx.x % S::team;
    index tile, part, parts;
    index row = 0;     // 0 for a team that has none
    bool alive = true; // it has one
    index start, stop; // of this thread's first item, and of the row's last whole vector
    index edge;        // this thread's element outside the whole vectors, or -1

    // Consecutive blocks take the parts of one tile, or if `tiles` is given, the same part of each tile.
    explicit sn_place(index part_count, index tiles = 0) : parts(part_count) {
        const index line = sizeof(index) == 8 ? blockIdx.y : 0; // a grid is folded once it has 2^31 blocks
        const auto block = sn_wrapping(index(line * gridDim.x + blockIdx.x));
        if constexpr (S::one_row || !S::divided) {
            tile = S::one_row ? 0 : block;
            part = S::one_row ? block : 0;
        } else {
            const index period = tiles ? tiles : parts, slow = block / period, fast = block - slow * period;
            tile = tiles ? fast : slow;
            part = tiles ? slow : fast;
        }
    }

    // Takes this team's row among the `count` that begin at `first`.
    void enter(index first, index count) {
        alive = slot * row_width < count;
        row = alive ? first + slot * row_width : 0;
    }

    // `phase` is how far the row's first element lies past a vector boundary.
    void span(index length, index phase) {
        start = part * chunk + member * step;
        stop = alive ? length : 0;
        if constexpr (S::edges) {
            const index head = min(-phase & (step - 1), stop), body = (stop - head) & -step;
            edge = part == 0 && member < stop - body ? member + (member < head ? 0 : body) : -1;
            start += head;
            stop = head + body;
        }
    }

    // Item k of the chunk in which this thread begins at `from`. The edge comes last, as an item of one element.
    index position(index from, int k) const {
        return !S::edges || k < S::items ? from + k * S::team * step : edge;
    }
    // Without edges: the row's last item, in place of one that this thread lacks.
    index nearest(index from, int k) const {
        return min(position(from, k), stop - step);
    }
    bool has(index from, int k) const {
        return !S::edges || k < S::items ? from + k * S::team * step < stop : edge >= 0 && from == start;
    }
};

// --- sn_prefetch
inline void sn_prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// --- sn_vector
// N elements that move in one access. Small ones stay packed in words, so that nothing waits for a load until `get`.
template <class T, bool PACKED> struct sn_word { using type = T; };
template <class T> struct sn_word<T, true> { using type = u32; };
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) sn_vector {
    static constexpr bool packed = sizeof(T) < 4 && sizeof(T) * N >= 4;
    static constexpr int per_word = packed ? 4 / sizeof(T) : 1;
    typename sn_word<T, packed>::type words[N / per_word];

    // Unless `whole`, only the first element moves.
    void load(const T *from, bool whole = true) {
        if (whole)
            *this = *(const sn_vector *)from;
        else if constexpr (packed)
            words[0] = sizeof(T) == 2 ? *(const u16 *)from : *(const u8 *)from;
        else
            words[0] = *from;
    }

    T get(int e) const {
        if constexpr (packed) {
            const u32 bits = words[e / per_word] >> (e % per_word * 8 * sizeof(T));
            T element;
            memcpy(&element, &bits, sizeof element);
            return element;
        } else {
            return words[e];
        }
    }

    // One of its shorter vectors, counted round and round.
    template <int M> sn_vector<T, M> &part(int i) {
        return ((sn_vector<T, M> *)words)[i % (N / M)];
    }

    template <class R> static void store(T *to, const R (&values)[N], bool whole = true) {
        if (!whole) {
            *to = sn_narrow<T>(values[0]);
            return;
        }
        sn_vector vector;
#pragma unroll
        for (int w = 0; w < N / per_word; w++) {
            const R *at = values + w * per_word;
            if constexpr (!packed)
                vector.words[w] = sn_narrow<T>(at[0]);
            else if constexpr (sizeof(T) == 2)
                vector.words[w] = T::pair(at[0], at[1]);
            else
                vector.words[w] = at[0] | at[1] << 8 | at[2] << 16 | u32(at[3]) << 24;
        }
        *(sn_vector *)to = vector;
    }
};

// --- sn_store_sector
// Four 8-byte elements take two accesses of half a sector each. On an H100 these are up to 1.7 times as fast if they
// leave together.
template <class T, class R> void sn_store_sector(T *to, const R (&values)[4], bool whole = true) {
    u64 words[4];
    memcpy(words, values, sizeof words);
    if (whole)
        asm volatile("st.global.v2.b64 [%0], {%1, %2}; st.global.v2.b64 [%0+16], {%3, %4};" ::"l"(to), "l"(words[0]),
                     "l"(words[1]), "l"(words[2]), "l"(words[3])
                     : "memory");
    else
        *to = values[0];
}

// --- sn_turned_tile
// A block's share of an operand that is contiguous from row to row, for the chunk in which this thread begins at
// `from`. It moves to or from memory with lanes across the rows, N to a thread, and `address(row, j)` gives an
// element's place.
template <class S, class T, int N> struct sn_turned_tile {
    using Place = sn_place<S>;
    static constexpr int lanes = Place::slots / N, sweep = S::threads / lanes, moves = Place::chunk / sweep;
    // Padding spreads the members of a warp over the banks. A loaded vector goes in as pieces that are no larger.
    static constexpr int spread = 32 * (sizeof(T) < 4 ? 4 : sizeof(T)) / (S::team < 32 ? S::team : 32);
    static constexpr int padding = spread < 16 ? spread : 16, piece = N * sizeof(T) < padding ? N : padding / sizeof(T);
    struct alignas(padding) {
        T cells[S::width][Place::slots];
        char unused[padding];
    } vectors[S::team * S::items];

    // Piece i of those that a thread moves.
    sn_vector<T, piece> &piece_at(int i, u32 along, int across) {
        along += i * piece / N * sweep;
        return (sn_vector<T, piece> &)vectors[along / S::width].cells[along % S::width][across + i * piece % N];
    }
    T &at(const Place &place, int k, int e) {
        return vectors[k * S::team + place.member].cells[e][place.slot];
    }

    template <class I, class Address>
    void fill(const Place &place, I from, I first, I count, I length, Address address) {
        const int across = threadIdx.x % lanes * N, along = threadIdx.x / lanes;
        const I j = from - place.member * S::width + along;
        sn_vector<T, N> moved[moves];
        // Past the tile's edges the last elements are loaded again, which takes fewer instructions than a condition.
        const I row = first + min(I(across), count - N);
#pragma unroll
        for (int m = 0; m < moves; m++) moved[m].load(address(row, min(j + m * sweep, length - 1)));
#pragma unroll
        for (int i = 0; i < moves * N / piece; i++)
            piece_at(i, along, across) = moved[i * piece / N].template part<piece>(i);
    }

    template <class I, class Address>
    void drain(const Place &place, I from, I first, I count, I length, Address address) {
        const int across = threadIdx.x % lanes * N, along = threadIdx.x / lanes;
        const I j = from - place.member * S::width + along;
        sn_vector<T, N> moved[moves];
#pragma unroll
        for (int i = 0; i < moves * N / piece; i++)
            moved[i * piece / N].template part<piece>(i) = piece_at(i, along, across);
#pragma unroll
        for (int m = 0; m < moves; m++)
            if (across < count && j + m * sweep < length)
                *(sn_vector<T, N> *)address(first + across, j + m * sweep) = moved[m];
    }
};

// --- sn_copy_soon sn_await_copies
// 16 bytes from global to shared memory, without passing through registers where the GPU allows.
inline void sn_copy_soon(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(to))), "l"(from)
                 : "memory");
#else
    *(uint4 *)to = *(const uint4 *)from;
#endif
}
inline void sn_await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// --- sn_packed_tile
// A block's share of an operand whose short rows lie end to end. It moves as one aligned run of `count` elements.
template <class S, class T> struct alignas(16) sn_packed_tile {
    static constexpr int width = 16 / sizeof(T);
    T cells[S::rounds * S::threads * S::items];

    void fill(const T *from, int count) {
#pragma unroll 1
        for (int i = threadIdx.x * width; i + width <= count; i += S::threads * width)
            sn_copy_soon(cells + i, from + i);
        const int last = (count & -width) + threadIdx.x;
        if (last < count) cells[last] = from[last];
    }

    void drain(T *to, int count) const {
#pragma unroll 1
        for (int i = threadIdx.x * width; i + width <= count; i += S::threads * width)
            *(uint4 *)(to + i) = *(const uint4 *)(cells + i);
        const int last = (count & -width) + threadIdx.x;
        if (last < count) to[last] = cells[last];
    }
};
