// Hopper's asynchronous machinery, an instruction or two a function. Shared memory goes by its 32-bit addresses.

struct alignas(128) sn_tensor_map {
    unsigned long long opaque[16];
};

inline void sn_barrier_init(unsigned barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Waits for the end of the phase with this parity. On a new barrier, parity 1 counts as over.
inline void sn_barrier_wait(unsigned barrier, unsigned parity) {
    unsigned over;
    do {
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(over)
                     : "r"(barrier), "r"(parity)
                     : "memory");
    } while (!over);
}

inline void sn_barrier_arrive(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives at the barrier with the same address in one of the cluster's thread blocks.
inline void sn_barrier_arrive_at(unsigned barrier, unsigned rank) {
    asm volatile("{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                 " mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}

// Arrives, and keeps the phase open until copies have brought that many bytes.
inline void sn_barrier_expect(unsigned barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

inline void sn_publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

inline void sn_sync_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

inline void sn_prefetch_map(const sn_tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Starts to copy a box to the same address in BLOCKS thread blocks. What lies outside the tensor arrives as zeros.
template <int BLOCKS>
inline void sn_copy_box(unsigned to, const sn_tensor_map &map, int x, int y, int plane, unsigned barrier) {
    if (BLOCKS == 1)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
                     "l"(&map), "r"(x), "r"(y), "r"(plane), "r"(barrier)
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                     " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                     "l"(&map), "r"(x), "r"(y), "r"(plane), "r"(barrier), "h"((unsigned short)((1 << BLOCKS) - 1))
                     : "memory");
}

template <int COUNT> inline void sn_grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> inline void sn_shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// How wgmma finds one 16-deep slice of the boxes that start at `boxes`. They have the 128-byte swizzle, so eight of
// their rows take 1024 bytes.
template <bool DEPTH_FASTEST> inline unsigned long long sn_slice_descriptor(unsigned boxes, int slice) {
    constexpr unsigned long long SWIZZLE = 1ULL << 62, EIGHT_ROWS = (1024ULL / 16) << 32;
    constexpr unsigned NEXT_BOX = (DEPTH_FASTEST ? 1 : SN_BOX_BYTES / 16) << 16;
    constexpr unsigned SLICE_BYTES = DEPTH_FASTEST ? 16 * 2 : 16 * SN_BOX * 2;
    return SWIZZLE | EIGHT_ROWS | ((boxes & 0x3ffff) / 16 + NEXT_BOX + slice * (SLICE_BYTES / 16));
}

inline void sn_wgmma_begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

inline void sn_wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int STILL_RUNNING> inline void sn_wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(STILL_RUNNING) : "memory");
}

// Keeps the compiler from reading sums before the wait that completes them.
template <int COUNT> inline void sn_pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) asm volatile("" : "+f"(sums[i])::"memory");
}

// Loads two 8 by 8 matrices of 16-bit values, whose rows the first 16 lanes point at.
template <bool TRANSPOSE> inline uint2 sn_load_matrices(unsigned row) {
    uint2 pairs;
    if (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(pairs.x), "=r"(pairs.y)
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(pairs.x), "=r"(pairs.y)
                     : "r"(row)
                     : "memory");
    return pairs;
}

// A warp's 16 by 8 by 8 product in float64. `upper` and `lower` are a lane's values from the two halves of A's rows.
inline void sn_mma_f64(double *sums, double2 upper, double2 lower, double2 b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
        " {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper.x), "d"(lower.x), "d"(upper.y), "d"(lower.y), "d"(b.x), "d"(b.y));
}
