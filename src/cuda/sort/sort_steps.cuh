// What one block does in each step of the sort. sort_layout.h has the terms.

// Loads entries `gap` apart: from a list, or if that is null, from the keys and with this cargo.
template <int N>
void load_entries(const sn_sort_work &a, const u64 *list, const u32 *cargo, int first, int gap, int end,
                  u64 (&entries)[N]) {
    if (list) {
#pragma unroll
        for (int k = 0; k < N; k++) entries[k] = first + gap * k < end ? list[first + gap * k] : SN_NO_ENTRY;
        return;
    }
    u32 low_bits[N];
#pragma unroll
    for (int k = 0; k < N; k++) {
        const int i = first + gap * k;
        low_bits[k] = cargo && i < end ? cargo[i * a.cargo_stride] : i;
    }
    load_keys(a.keys, first, gap, end, entries);
#pragma unroll
    for (int k = 0; k < N; k++)
        entries[k] = first + gap * k < end ? entries[k] << a.source_bits | low_bits[k] : SN_NO_ENTRY;
}

// A short list: a warp finds the places of a few entries by counting those that go before each.
template <int THREADS> void rank_entries(const sn_sort_work &a, int block) {
    constexpr int LOADED = SN_MOST_RANKED / THREADS, EACH = SN_RANKED_TOGETHER / (THREADS / 32);
    __shared__ u64 entries[SN_MOST_RANKED];
    u64 loaded[LOADED];
    load_entries(a, a.given, nullptr, threadIdx.x, THREADS, a.count, loaded);
#pragma unroll
    for (int k = 0; k < LOADED; k++) {
        // Given entries must keep the order that they have, not that of their sources.
        const int i = k * THREADS + threadIdx.x;
        entries[i] = i < a.count ? loaded[k] >> a.source_bits << a.source_bits | i : SN_NO_ENTRY;
    }
    __syncthreads();
    const int first = block * SN_RANKED_TOGETHER + threadIdx.x / 32 * EACH;
    const u64 *mine = entries + first;
    int places[EACH] = {};
#pragma unroll 4
    for (int i = threadIdx.x % 32; i < a.count; i += 32) {
#pragma unroll
        for (int n = 0; n < EACH; n++) places[n] += entries[i] < mine[n];
    }
#pragma unroll
    for (int n = 0; n < EACH; n++) {
        for (int gap = 1; gap < 32; gap *= 2) places[n] += __shfl_xor_sync(~0U, places[n], gap);
        if (threadIdx.x % 32 == n && mine[n] != SN_NO_ENTRY)
            a.lists[0][places[n]] = a.given ? a.given[first + n] : mine[n];
    }
}

// A long one takes a pass of two steps for each digit of the keys, from the lowest.
constexpr int SORT_WARPS = SN_SORT_THREADS / 32;

struct sort_pass {
    const sn_sort_work &work;
    int number;

    int digit_of(u64 entry) const {
        return entry >> (work.source_bits + number * work.digit_bits) & ((1 << work.digit_bits) - 1);
    }

    // A warp's entries of the tile at `first` are consecutive. Those past the end have the highest digit, so stay last.
    void load_tile(const u32 *cargo, int first, int end, u64 (&entries)[SN_SORT_ITEMS]) const {
        first += threadIdx.x / 32 * 32 * SN_SORT_ITEMS + threadIdx.x % 32;
        load_entries(work, number ? work.lists[1 - number % 2] : work.given, cargo, first, 32, end, entries);
    }
};

inline void count_digits(const sort_pass &pass, int block) {
    __shared__ u32 counts[SN_SORT_THREADS];
    const sn_sort_work &a = pass.work;
    counts[threadIdx.x] = 0;
    __syncthreads();
    const int start = block * a.share, end = min(start + a.share, a.count);
    for (int first = start; first < end; first += SN_SORT_TILE) {
        u64 entries[SN_SORT_ITEMS];
        pass.load_tile(nullptr, first, end, entries);
#pragma unroll
        for (int k = 0; k < SN_SORT_ITEMS; k++)
            if (entries[k] != SN_NO_ENTRY) atomicAdd(&counts[pass.digit_of(entries[k])], 1U);
    }
    __syncthreads();
    a.counts[block * SN_SORT_THREADS + threadIdx.x] = counts[threadIdx.x];
}

// The sum over the block's threads before this one. A barrier must come between two calls.
inline u32 sum_before(u32 mine) {
    __shared__ u32 warps[SORT_WARPS];
    u32 sum = mine;
    for (int gap = 1; gap < 32; gap *= 2) {
        const u32 lower = __shfl_up_sync(~0U, sum, gap);
        if (threadIdx.x % 32 >= gap) sum += lower;
    }
    if (threadIdx.x % 32 == 31) warps[threadIdx.x / 32] = sum;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < SORT_WARPS; warp++) sum += warp < threadIdx.x / 32 ? warps[warp] : 0;
    return sum - mine;
}

// Where the block's first entry with this thread's digit goes.
inline u32 first_place(const sn_sort_work &a, int own_block) {
    u32 total = 0, earlier = 0;
    const int blocks = threadIdx.x >> a.digit_bits ? 0 : a.blocks;
#pragma unroll 16
    for (int block = 0; block < blocks; block++) {
        const u32 count = a.counts[block * SN_SORT_THREADS + threadIdx.x];
        total += count;
        earlier += block < own_block ? count : 0;
    }
    return sum_before(total) + earlier;
}

// Counts an entry of each lane into the warp's `counts`, and gives how many with its digit came before it.
inline u32 count_in(u32 *counts, int digit) {
    u32 alike = ~0U;
#pragma unroll
    for (int bit = 0; bit < SN_SORT_DIGIT_BITS; bit++) {
        const u32 ones = __ballot_sync(~0U, digit >> bit & 1);
        alike &= digit >> bit & 1 ? ones : ~ones;
    }
    const u32 before = counts[digit], lower = __popc(alike & ((1U << threadIdx.x % 32) - 1));
    __syncwarp();
    if (lower == 0) counts[digit] = before + __popc(alike);
    __syncwarp();
    return before + lower;
}

// Each tile is first sorted in shared memory, so that a digit's entries are written together.
inline void move_by_digit(const sort_pass &pass, int block) {
    __shared__ union {
        u32 counts[SORT_WARPS][SN_SORT_THREADS];
        u64 entries[SN_SORT_TILE];
    } tile;
    __shared__ u32 leaps[SN_SORT_THREADS]; // for each digit, from a place in the tile to that in the list
    const sn_sort_work &a = pass.work;
    u64 *to = a.lists[pass.number % 2];
    const int start = block * a.share, end = min(start + a.share, a.count);
    u32 *own_counts = tile.counts[threadIdx.x / 32], places[SN_SORT_ITEMS];
    u64 entries[SN_SORT_ITEMS];
    pass.load_tile(a.cargo, start, end, entries);
    u32 next = first_place(a, block);
    for (int first = start; first < end; first += SN_SORT_TILE) {
        for (int digit = threadIdx.x % 32; digit < SN_SORT_THREADS; digit += 32) own_counts[digit] = 0;
        __syncwarp();
#pragma unroll
        for (int k = 0; k < SN_SORT_ITEMS; k++) places[k] = count_in(own_counts, pass.digit_of(entries[k]));
        __syncthreads();

        // Each warp's count of this thread's digit becomes the place of the first of them.
        u32 total = 0;
        for (int warp = 0; warp < SORT_WARPS; warp++) total += tile.counts[warp][threadIdx.x];
        u32 place = sum_before(total);
        leaps[threadIdx.x] = next - place;
        next += total;
        for (int warp = 0; warp < SORT_WARPS; warp++) {
            const u32 count = tile.counts[warp][threadIdx.x];
            tile.counts[warp][threadIdx.x] = place;
            place += count;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < SN_SORT_ITEMS; k++) places[k] += own_counts[pass.digit_of(entries[k])];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < SN_SORT_ITEMS; k++) tile.entries[places[k]] = entries[k];
        pass.load_tile(a.cargo, first + SN_SORT_TILE, end, entries);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < SN_SORT_ITEMS; k++) {
            const u32 i = k * SN_SORT_THREADS + threadIdx.x;
            if (first + i < end) to[leaps[pass.digit_of(tile.entries[i])] + i] = tile.entries[i];
        }
        __syncthreads();
    }
}
