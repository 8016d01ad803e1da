// Adds through cells. A cell's number counts its entries, whose sources are in its slots, in any order.
//
// If any cell is crowded, the second launch sorts and applies the list after all. Whether one is depends only on the
// positions, so the bits are still the same on every run.

extern "C" __global__ void __launch_bounds__(THREADS) sinter_scatter_fill(const __grid_constant__ sn_cell_work a) {
    tallies::clear();
    sn_await_predecessor();
    const int i = blockIdx.x * THREADS + threadIdx.x;
    const bool is_too_late = threadIdx.x == 0 && *(volatile u32 *)&a.progress->is_crowded;
    const u64 position = position_of_entry(a.apply, i);
    const bool overfills = i < a.apply.count && atomicAdd(&tallies::of(position), 1U) >= SN_CELL_SLOTS;
    if (__syncthreads_or(is_too_late || overfills)) {
        if (threadIdx.x == 0 && !is_too_late) a.progress->is_crowded = 1;
    } else if (i < a.apply.count) {
        const u32 cell = claim_cell(a, position), slot = number_in(atomicAdd(&a.cells[cell], 1ULL));
        if (slot < SN_CELL_SLOTS) a.slots[slot * a.cell_count + cell] = i;
        if (slot == SN_CELL_SLOTS) a.progress->is_crowded = 1;
    }
}

// For a cell of at most N entries. Loops of a fixed length keep them in registers.
template <int N> void add_cell(const sn_cell_work &a, int cell, i64 position, int count) {
    u32 sources[N];
#pragma unroll
    for (int k = 0; k < N; k++) sources[k] = k < count ? a.slots[k * a.cell_count + cell] : ~0U;
#pragma unroll
    for (int sorted = 1; sorted < N; sorted++)
#pragma unroll
        for (int k = sorted; k > 0; k--) {
            const u32 lower = min(sources[k - 1], sources[k]);
            sources[k] = max(sources[k - 1], sources[k]);
            sources[k - 1] = lower;
        }
#pragma unroll 1
    for (int slab = 0; slab < slabs_of(a); slab++) {
        const share mine(a.apply, slab);
        const addresses at(mine);
        Element old[POINTS];
        at.load_old(position, old);
        at.add(position, old, sum_of_values(at, sources, count));
    }
}

// The threads of a warp take the same way, so that they do not wait for each other's.
inline void add_cells(const sn_cell_work &a) {
    empty_cells(a, [&](int cell, i64 position, int count) {
        const auto all_are_within = [&](int most) {
            return TEAM == 32 ? count <= most : !__ballot_sync(~0U, count > most);
        };
        // The values that stream past push the slots out of L2.
        const int later = cell + gridDim.x * (THREADS / TEAM);
        if (TEAM > 4 && threadIdx.x % TEAM < 4 && later < a.cell_count)
            asm volatile("prefetch.global.L1 [%0];" ::"l"(a.slots + threadIdx.x % TEAM * a.cell_count + later));
        const bool few = all_are_within(3), some = all_are_within(8);
        if (count == 0) return;
        if (few)
            add_cell<3>(a, cell, position, count);
        else if (some)
            add_cell<8>(a, cell, position, count);
        else
            add_cell<SN_CELL_SLOTS>(a, cell, position, count);
    });
}

// Several steps in one launch. Blocks draw numbered tasks, and start one when all those of earlier steps are done. So a
// block waits only for others that are running, and they need not all be resident.
struct relay {
    sn_cell_progress &progress;
    u32 task, first = 0; // and that of the next step

    explicit relay(sn_cell_progress &progress) : progress(progress) {
        draw();
    }

    void draw() {
        __shared__ u32 drawn;
        if (threadIdx.x == 0) drawn = atomicAdd(&progress.drawn, 1U);
        __syncthreads();
        task = drawn;
    }

    void await_earlier_steps() const {
        while (*(volatile u32 *)&progress.done < first) continue;
        __threadfence();
    }

    // Calls work(block) for each of the step's blocks that this one draws.
    template <class Work> void step(u32 blocks, Work work) {
        for (; task < first + blocks; draw()) {
            if (threadIdx.x == 0) await_earlier_steps();
            __syncthreads();
            work(task - first);
            __syncthreads();
            if (threadIdx.x == 0) {
                __threadfence();
                atomicAdd(&progress.done, 1U);
            }
        }
        first += blocks;
    }

    // Every block has drawn one task too many. The last to do so leaves zeros for the next time.
    void finish() {
        if (threadIdx.x != 0 || task != first + gridDim.x - 1) return;
        await_earlier_steps();
        progress = {};
    }
};

inline void sort_and_apply(const sn_cell_work &a) {
    relay steps(*a.progress);
    if constexpr (RANKS) {
        steps.step(a.sort.blocks, [&](int block) { rank_entries<THREADS>(a.sort, block); });
    } else {
#pragma unroll 1
        for (int pass = 0; pass < a.sort.passes; pass++) {
            steps.step(a.sort.blocks, [&](int block) { count_digits(sort_pass{a.sort, pass}, block); });
            steps.step(a.sort.blocks, [&](int block) { move_by_digit(sort_pass{a.sort, pass}, block); });
        }
    }
    steps.step(a.apply_blocks, [&](int block) { apply_spans(a.apply, block, a.apply_blocks); });
    steps.step(a.join_blocks, [&](int block) { join_spans(a.apply, block, a.join_blocks); });
    steps.finish();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    sinter_scatter_empty(const __grid_constant__ sn_cell_work a) {
    sn_await_predecessor();
    if (!a.progress->is_crowded) return add_cells(a);
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < a.cell_count; i += gridDim.x * THREADS) a.cells[i] = 0;
    __syncthreads(); // so that every thread has read the flag before it is cleared
    sort_and_apply(a);
}
