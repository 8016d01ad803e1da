// A table with a cell for each position that occurs, through which a scatter needs two launches and no sort. The first
// fills the cells. The second applies them, and leaves them at zero for the next time.
//
// A cell is a number in its low bits. If there are fewer cells than positions, a position takes the first free one
// from its hash on, and leaves its name in the high bits.

// One multiplication alone would leave evenly spaced positions in heaps, for some spacings.
inline u32 scrambled(u64 position, u32 limit) {
    constexpr u64 GOLDEN = 0x9E3779B97F4A7C15;
    const u64 mixed = position * GOLDEN;
    return __umulhi((mixed ^ mixed >> 32) * GOLDEN >> 32, limit);
}

inline bool is_hashed(const sn_cell_work &a) {
    return a.cell_count < a.apply.positions.limit;
}

inline int slabs_of(const sn_cell_work &a) {
    return ONE_SLAB ? 1 : a.apply.slabs;
}

inline u32 number_in(u64 cell) {
    return cell & ((1U << SN_CELL_NUMBER_BITS) - 1);
}

inline u64 name_of(const sn_cell_work &a, u64 position) {
    return is_hashed(a) ? (position + 1) << SN_CELL_NUMBER_BITS : 0;
}

inline u32 claim_cell(const sn_cell_work &a, u64 position) {
    if (!is_hashed(a)) return position;
    const u64 name = name_of(a, position);
    for (u32 i = scrambled(position, a.cell_count);; i = i + 1 < a.cell_count ? i + 1 : 0) {
        const u64 found = atomicCAS(&a.cells[i], 0ULL, name);
        if (found == 0 || found - number_in(found) == name) return i;
    }
}

// Atomics on one address queue up, so a block first looks for repeats among its own entries. This is the table for
// that.
struct tallies {
    static constexpr u32 COUNT = 4 * THREADS;

    static u32 *all() {
        __shared__ u32 words[COUNT];
        return words;
    }
    static void clear() {
        for (int i = threadIdx.x; i < COUNT; i += THREADS) all()[i] = 0;
        __syncthreads();
    }
    static u32 &of(u64 position) {
        return all()[scrambled(position, COUNT)];
    }
};

inline u64 position_of_entry(const sn_apply_work &a, int i) {
    u64 position[1];
    load_keys(a.positions, i, 0, a.count, position);
    return position[0];
}

// Calls work(cell, position, number) with a team for each cell. All the threads of a warp come to it together.
template <class Work> void empty_cells(const sn_cell_work &a, Work work) {
    const int step = gridDim.x * (THREADS / TEAM), team = threadIdx.x / TEAM;
    const auto cell_at = [&](int i) { return i < a.cell_count ? a.cells[i] : 0; };
    int first = blockIdx.x * (THREADS / TEAM);
#pragma unroll 1
    for (u64 cell = cell_at(first + team); first < a.cell_count; first += step) {
        const int i = first + team;
        const u64 next = cell_at(i + step);
        __syncwarp();
        if (cell && threadIdx.x % TEAM == 0) a.cells[i] = 0;
        work(i, is_hashed(a) ? (cell >> SN_CELL_NUMBER_BITS) - 1 : i, number_in(cell));
        cell = next;
    }
}
