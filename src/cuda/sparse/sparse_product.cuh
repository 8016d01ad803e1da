// A sparse matrix times a dense one, and the epilogue. cuda/sparse/shape.h explains the terms, and the generated code
// before this file has the constants.

constexpr int SN_HELD = SN_RUNS * SN_RUN; // columns of a thread
constexpr int SN_SLAB = SN_TEAM * SN_HELD;

struct sn_sums {
    sn_real at[SN_HELD];

    void add(const sn_sums &other) {
#pragma unroll
        for (int i = 0; i < SN_HELD; i++) at[i] += other.at[i];
    }
};

// Where a thread stands.
struct sn_seat {
    int member, way, ways, piece, pieces;
    int slab, block;      // within the slab
    int row;              // -1 for none
    sn_offset first, end; // the row's entries

    explicit sn_seat(const sn_sparse_work &work) {
        slab = SN_ONE_SLAB ? 0 : blockIdx.x / work.slab_blocks;
        block = blockIdx.x - slab * work.slab_blocks;
        int s = work.section_count - 1;
        while (block < work.sections[s].first_block) s--;
        const sn_sparse_section section = work.sections[s];

        const int team = threadIdx.x / SN_TEAM, own = block - section.first_block;
        member = threadIdx.x % SN_TEAM;
        ways = 1 << section.ways_log;
        way = team & (ways - 1);
        pieces = section.pieces;
        u32 slot = own * u32(SN_SPARSE_THREADS / SN_TEAM >> section.ways_log) + (team >> section.ways_log);
        piece = 0;
        if (pieces > 1) slot = own / pieces, piece = own - slot * pieces;
        row = slot >= section.row_count ? -1 : section.rows ? section.rows[slot] : slot;
        if (row < 0) return;
        const sn_offset *offsets = (const sn_offset *)work.offsets + row;
        first = offsets[0];
        end = offsets[1];
        if (end - first > sn_offset(section.longest)) row = -1;
    }

    int column(int run) const {
        return slab * SN_SLAB + (run * SN_TEAM + member) * SN_RUN;
    }
};

inline sn_real sn_entry_value(const sn_sparse_work &work, sn_offset entry) {
    if constexpr (!SN_VALUES) return 1;
    return ((const sn_real *)work.values)[SN_ORDERED ? ((const sn_offset *)work.order)[entry] : entry];
}

// Adds up to SN_BATCH entries, `step` apart. Every load starts before the first is needed.
inline sn_sums sn_add_batch(const sn_sparse_work &work, const i64 (&origins)[SN_RUNS], sn_offset first, int step,
                            sn_offset end) {
    const bool is_dense = SN_DENSE && (!SN_MAY_TAKE_TERMS || work.b);
    int indices[SN_BATCH] = {};
    sn_real values[SN_BATCH] = {};
    sn_vector<sn_real, SN_RUN> runs[SN_BATCH][SN_RUNS] = {};
#pragma unroll
    for (int i = 0; i < SN_BATCH; i++) {
        if (first + i * step >= end) continue;
        if (is_dense) indices[i] = work.indices[first + i * step];
        values[i] = sn_entry_value(work, first + i * step);
    }
#pragma unroll
    for (int i = 0; i < SN_BATCH; i++) {
        if (!is_dense || first + i * step >= end) continue;
#pragma unroll
        for (int r = 0; r < SN_RUNS; r++) {
            const i64 address = sn_step_from(origins[r], indices[i], sn_step(work.b_step));
            runs[i][r].load((const sn_real *)__cvta_global_to_generic(address));
        }
    }
    sn_sums sums = {};
#pragma unroll
    for (int i = 0; i < SN_BATCH; i++)
#pragma unroll
        for (int c = 0; c < SN_HELD; c++)
            sums.at[c] = fma(values[i], is_dense ? runs[i][c / SN_RUN].get(c % SN_RUN) : sn_real(1), sums.at[c]);
    return sums;
}

// This thread's share of its row.
inline sn_sums sn_add_entries(const sn_sparse_work &work, const sn_seat &seat) {
    sn_sums sums = {};
    if (seat.row < 0) return sums;
    sn_offset entry = seat.first, end = seat.end;
    if (seat.pieces > 1) {
        const sn_offset length = (end - entry + seat.pieces - 1) / seat.pieces;
        entry += seat.piece * length;
        end = min(end, entry + length);
    }
    // A run past the last column reads that one again, and is not stored.
    i64 origins[SN_RUNS];
#pragma unroll
    for (int r = 0; r < SN_RUNS; r++) origins[r] = i64((const sn_real *)work.b + min(seat.column(r), work.n - SN_RUN));
#pragma unroll 1
    for (entry += seat.way; entry < end; entry += SN_BATCH * seat.ways)
        sums.add(sn_add_batch(work, origins, entry, seat.ways, end));
    return sums;
}

// Leaves the total of a row's ways in the first.
inline void sn_add_ways(sn_sums &sums, const sn_seat &seat) {
    const int sharers = seat.ways * SN_TEAM;
#pragma unroll
    for (int distance = SN_TEAM; distance < 32; distance *= 2) {
        if (distance >= sharers) break;
#pragma unroll
        for (int c = 0; c < SN_HELD; c++) sums.at[c] += __shfl_xor_sync(~0U, sums.at[c], distance);
    }
    if (sharers <= 32) return;
    __shared__ sn_sums board[SN_SPARSE_THREADS / 32][SN_TEAM];
    const int warp = threadIdx.x / 32;
    if (threadIdx.x % 32 < SN_TEAM) board[warp][seat.member] = sums;
    __syncthreads();
#pragma unroll 1
    for (int other = 1; seat.way == 0 && other < sharers / 32; other++) sums.add(board[warp + other][seat.member]);
}

// The blocks of a row leave their sums in memory. The last to arrive adds them all, in order, and goes on alone.
inline bool sn_add_pieces(const sn_sparse_work &work, sn_sums &sums, const sn_seat &seat) {
    const i64 first = i64(seat.slab) * work.cut_blocks + seat.block - seat.piece;
    sn_sums *partials = (sn_sums *)work.partials + first * SN_TEAM + seat.member;
    if (seat.way == 0) partials[seat.piece * SN_TEAM] = sums;
    if (!sn_arrive(work.counters + first, seat.piece, seat.pieces)) return false;
    sums = {};
#pragma unroll 4
    for (int piece = seat.way; piece < seat.pieces; piece += seat.ways) sums.add(partials[piece * SN_TEAM]);
    sn_add_ways(sums, seat);
    return true;
}

struct sn_sparse_arguments {
    sn_sparse_work work;
    sn_arguments epilogue;
};

extern "C" __global__ void __launch_bounds__(SN_SPARSE_THREADS, SN_RESIDENT)
    sn_sparse_product(const __grid_constant__ sn_sparse_arguments a) {
    sn_await_predecessor();
    const sn_seat seat(a.work);
    sn_sums sums = sn_add_entries(a.work, seat);
    sn_add_ways(sums, seat);
    if (seat.pieces > 1 && !sn_add_pieces(a.work, sums, seat)) return;
    if (seat.row < 0 || seat.way > 0) return;
#pragma unroll
    for (int r = 0; r < SN_RUNS; r++) {
        if (seat.column(r) >= a.work.n) break;
        sn_patch<1> patch;
        patch.row[0] = seat.row;
        patch.row_lives[0] = true;
        sn_real values[1][SN_RUN];
#pragma unroll
        for (int e = 0; e < SN_RUN; e++) {
            patch.column[e] = seat.column(r) + e;
            patch.column_lives[e] = true;
            values[0][e] = sums.at[r * SN_RUN + e];
        }
        sn_epilogue<1> epilogue;
        epilogue.load(a.epilogue, patch);
        epilogue.apply(a.epilogue, patch, values);
    }
}
