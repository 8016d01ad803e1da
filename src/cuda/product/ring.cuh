// The shared memory of the tiled kernel: two rings of buffers, each with a barrier for full and one for empty.
//
// A slot holds one plane of one step: A's boxes, then B's. A chunk holds finished sums, and each multiplying warp has
// its own share of it, which it hands to one epilogue warp.

constexpr int SN_WARPS = 8, SN_WARP_ROWS = SN_TILE_ROWS / SN_WARPS;
constexpr int SN_A_BOXES = SN_TILE_ROWS / SN_BOX;
constexpr int SN_A_BYTES = SN_A_BOXES * SN_BOX_BYTES, SN_B_BYTES = SN_B_BOXES * SN_BOX_BYTES;
constexpr int SN_SLOT_BYTES = SN_A_BYTES + SN_B_BYTES;
constexpr int SN_CHUNKS_AT = SN_SLOTS * SN_SLOT_BYTES, SN_BARRIERS_AT = SN_CHUNKS_AT + SN_CHUNKS * SN_CHUNK_BYTES;
static_assert(16 * (SN_SLOTS + SN_WARPS * SN_CHUNKS) <= SN_BARRIER_BYTES, "the barriers must fit");

extern __shared__ __align__(1024) char sn_shared[];

inline unsigned sn_shared_address(int offset) {
    return (unsigned)__cvta_generic_to_shared(sn_shared) + offset;
}

// One side's place in a ring.
template <int COUNT, int STEP> struct sn_ring {
    int buffers, barriers; // offsets into shared memory
    int index = 0;
    unsigned lap = 0;

    int buffer() const {
        return buffers + index * STEP;
    }
    unsigned full() const {
        return sn_shared_address(barriers + 16 * index);
    }
    unsigned empty() const {
        return full() + 8;
    }
    void await_full() const {
        sn_barrier_wait(full(), lap);
    }
    void await_empty() const {
        sn_barrier_wait(empty(), lap ^ 1);
    }
    void advance() {
        if (++index < COUNT) return;
        index = 0;
        lap ^= 1;
    }
    void init(int fillers, int emptiers) {
        for (int i = 0; i < COUNT; i++, advance()) {
            sn_barrier_init(full(), fillers);
            sn_barrier_init(empty(), emptiers);
        }
    }
};
using sn_slot_ring = sn_ring<SN_SLOTS, SN_SLOT_BYTES>;
using sn_chunk_ring = sn_ring<SN_CHUNKS, SN_CHUNK_BYTES>;

inline sn_slot_ring sn_slots() {
    return {0, SN_BARRIERS_AT};
}

inline sn_chunk_ring sn_chunks(int warp) {
    return {SN_CHUNKS_AT + warp * (SN_CHUNK_BYTES / SN_WARPS), SN_BARRIERS_AT + 16 * (SN_SLOTS + warp * SN_CHUNKS)};
}

// Runs of eight columns change places from row to row, so that neither side meets a bank conflict.
inline float *sn_chunk_element(const sn_chunk_ring &chunks, int row, int column) {
    int swizzle = (row & 1) * 16 + (row & 2) * 4;
    return (float *)(sn_shared + chunks.buffer()) + row * SN_BOX + (column ^ swizzle);
}

// Tells every block that copies into a slot that this warp has done with it.
inline void sn_release_slot(unsigned empty) {
    unsigned lane = threadIdx.x % 32;
    if (SN_CLUSTER == 1 && lane == 0) sn_barrier_arrive(empty);
    if (SN_CLUSTER > 1 && lane < SN_CLUSTER) sn_barrier_arrive_at(empty, lane);
}

// What the block is working on: a whole tile, or one part of a cut tile. Every role goes through the same tasks.
struct sn_task {
    unsigned index;
    bool exists; // past the last task, the rest stays as it was
    int row, column;
    int first_step, end_step;
    int piece; // for sn_part_run, or -1 if the tile is whole

    explicit sn_task(const sn_panel &panel) : index(blockIdx.x / SN_CLUSTER) {
        find(panel);
    }
    void advance(const sn_panel &panel) {
        index += gridDim.x / SN_CLUSTER;
        find(panel);
    }
    void find(const sn_panel &panel) {
        unsigned whole = sn_whole_tiles(panel), rank = blockIdx.x % SN_CLUSTER, tile = index;
        exists = index < whole + panel.cut_tiles * panel.parts;
        if (!exists) return;
        first_step = 0;
        end_step = (panel.k + SN_BOX - 1) / SN_BOX;
        piece = -1;
        if (SN_IN_PARTS && index >= whole) {
            tile = whole + (index - whole) % panel.cut_tiles;
            first_step = (index - whole) / panel.cut_tiles * panel.part_steps;
            end_step = min(end_step, first_step + panel.part_steps);
            piece = (index - whole) * SN_CLUSTER + rank;
        }
        int2 corner = sn_tile_corner(panel, tile, rank);
        row = corner.x;
        column = corner.y;
    }
};
