// How the kernels that make patterns go through their items.

constexpr int WARPS = SN_PATTERN_THREADS / 32;

inline i64 offset_at(const sn_pattern_side &s, i64 line) {
    return s.wide ? ((const i64 *)s.offsets)[line] : ((const i32 *)s.offsets)[line];
}

inline i64 length_of(const sn_pattern_side &s, i64 line) {
    return offset_at(s, line + 1) - offset_at(s, line);
}

// Writes an element of the offsets or the order.
inline void set_offset(const sn_pattern_side &s, void *array, i64 i, i64 offset) {
    if (s.wide)
        ((i64 *)array)[i] = offset;
    else
        ((i32 *)array)[i] = offset;
}

// The first number below `end` that passes a test which all later ones pass too, or else `end`.
template <class Number, class Test> Number first_that(Number end, Test passes) {
    Number first = 0;
    while (first < end) {
        const Number middle = first + (end - first) / 2;
        if (passes(middle))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

template <class Work> void for_each(i64 count, Work work) {
    for (i64 i = blockIdx.x * SN_PATTERN_THREADS + threadIdx.x; i < count; i += gridDim.x * SN_PATTERN_THREADS) work(i);
}

// Each warp has a range of the items.
struct range {
    i64 start, end;

    explicit range(i64 items) {
        const i64 round = i64(gridDim.x) * SN_PATTERN_THREADS, share = (items + round - 1) / round * 32;
        start = (blockIdx.x * WARPS + threadIdx.x / 32) * share;
        end = min(start + share, items);
    }
};

// Calls work(entry, line). A thread's next line is near its last, so the search for it starts with short steps.
template <class Work> void for_each_entry(const sn_pattern_side &s, Work work) {
    const range own(s.count);
    u32 line = 0, reach = s.line_count;
    for (i64 entry = own.start + threadIdx.x % 32; entry < own.end; entry += 32) {
        const auto ends_after = [&](u32 lines_on) { return offset_at(s, i64(line) + lines_on + 1) > entry; };
        while (reach < s.line_count - line && !ends_after(reach)) reach *= 2;
        line += first_that(min(reach, u32(s.line_count - line)), ends_after);
        work(entry, line);
        reach = 2;
    }
}

inline u64 warp_sum(u64 own) {
    for (int gap = 1; gap < 32; gap *= 2) own += __shfl_xor_sync(~0U, own, gap);
    return own;
}

// All the threads of a warp call this together.
inline void add_to(u64 &total, u64 own) {
    const u64 sum = warp_sum(own);
    if (threadIdx.x % 32 == 0 && sum) atomicAdd(&total, sum);
}

// A sieve gives each item a weight, which is the room that it takes in the result, and its place there is the sum of
// the weights before it. One kernel adds up the weights, and the host makes room. Another then places the items.
//
// This calls visit(item, weight) for 32 items of the warp's range at a time. Those past the end weigh 0.
template <class Weigh, class Visit> void walk_range(const sn_pattern_work &a, Weigh weigh, Visit visit) {
    const auto [start, end] = range(a.items);
    for (i64 first = start; first < end; first += 32 * SN_SIEVE_BATCH) {
        const i64 own = first + threadIdx.x % 32;
        decltype(weigh(0)) weights[SN_SIEVE_BATCH] = {};
#pragma unroll
        for (int b = 0; b < SN_SIEVE_BATCH; b++)
            if (own + 32 * b < end) weights[b] = weigh(own + 32 * b);
#pragma unroll
        for (int b = 0; b < SN_SIEVE_BATCH; b++)
            if (first + 32 * b < end) visit(own + 32 * b, weights[b]);
    }
}

template <class Weigh> void add_up_weights(const sn_pattern_work &a, Weigh weigh) {
    u64 total = 0;
    walk_range(a, weigh, [&](i64, u64 weight) { total += weight; });
    total = warp_sum(total);
    if (threadIdx.x % 32) return;
    a.warp_totals[blockIdx.x * WARPS + threadIdx.x / 32] = total;
    if (total) atomicAdd(&a.findings->block_totals[blockIdx.x], total);
}

// Gives the place of this lane's item, and moves `next` past those of the whole warp.
inline u64 take_place(u64 &next, bool weight) {
    const u32 kept = __ballot_sync(~0U, weight);
    const u64 place = next + __popc(kept & ((1U << threadIdx.x % 32) - 1));
    next += __popc(kept);
    return place;
}

inline u64 take_place(u64 &next, i64 weight) {
    u64 sum = weight;
    for (int gap = 1; gap < 32; gap *= 2) {
        const u64 lower = __shfl_up_sync(~0U, sum, gap);
        if (threadIdx.x % 32 >= gap) sum += lower;
    }
    const u64 place = next + sum - weight;
    next += __shfl_sync(~0U, sum, 31);
    return place;
}

// Calls put(item, place, weight) for every item.
template <class Weigh, class Put> void place_items(const sn_pattern_work &a, Weigh weigh, Put put) {
    const int lane = threadIdx.x % 32;
    u64 next = lane < threadIdx.x / 32 ? a.warp_totals[blockIdx.x * WARPS + lane] : 0;
    for (int block = lane; block < blockIdx.x; block += 32) next += a.findings->block_totals[block];
    next = warp_sum(next);
    walk_range(a, weigh, [&](i64 item, auto weight) {
        const i64 place = take_place(next, weight);
        if (item < a.items) put(item, place, weight);
    });
}

#define PATTERN_KERNEL(name) \
    extern "C" __global__ void __launch_bounds__(SN_PATTERN_THREADS) name(const __grid_constant__ sn_pattern_work a)
