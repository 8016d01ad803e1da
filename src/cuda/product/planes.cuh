// What the passes that write planes have in common. Each thread block serves one operand, a block at a time.

template <class Block> struct sn_plane_block : Block {
    int box, level;  // its place among the blocks, along the lines and along k
    int first_depth; // where it was read from

    // Writes one plane. pair(r, e) gives the 16-bit forms of values[r][e] and values[r][e + 1].
    template <class Pair> void write(const sn_planes &planes, int k, int plane, Pair pair) const {
        int line = box * SN_BOX + Block::line(0, 0), depth = first_depth + Block::depth(0, 0);
        int at = Block::DEPTH_FASTEST ? line * planes.pitch + depth : depth * planes.pitch + line;
        unsigned short *to = planes.data + (plane * planes.plane_step + at);
#pragma unroll
        for (int r = 0; r < Block::ROWS; r++, to += planes.pitch, (Block::DEPTH_FASTEST ? line : depth)++) {
            uint2 run = {pair(r, 0), pair(r, 2)};
            if (line < planes.end - planes.first && depth >= level * SN_BLOCK_DEPTH && depth < k) *(uint2 *)to = run;
        }
    }
};

// Calls work(block) for each block of an operand that falls to this worker. The last block along k reaches back into
// the one before it, so that it has as many values to be judged by. It writes only its own.
template <class Block, class Work>
inline void sn_for_each_block(const sn_arguments &arguments, const sn_planes &planes, int k, int worker, Work work) {
    unsigned boxes = (planes.end - planes.first + SN_BOX - 1) / SN_BOX, levels = (k - 1) / SN_BLOCK_DEPTH + 1;
    int last_start = max(k - SN_BLOCK_DEPTH + SN_RUN - 1, 0) / SN_RUN * SN_RUN;
    for (unsigned i = worker; i < boxes * levels; i += planes.workers) {
        sn_plane_block<Block> block;
        block.box = Block::DEPTH_FASTEST ? i / levels : i % boxes;
        block.level = Block::DEPTH_FASTEST ? i % levels : i / boxes;
        block.first_depth = min(block.level * SN_BLOCK_DEPTH, last_start);
        block.start_reading(arguments, planes.first + block.box * SN_BOX, planes.end, block.first_depth, k);
        block.finish_reading(arguments);
        work(block);
    }
}

inline bool sn_serves_a(const sn_panel &panel) {
    return (int)blockIdx.x < panel.a.workers;
}

// Calls work(block, planes) for each block that falls to this thread block.
template <class Work> inline void sn_pass(const sn_arguments &arguments, const sn_panel &panel, Work work) {
    if (sn_serves_a(panel))
        sn_for_each_block<sn_block_of_a<SN_BOX, SN_BLOCK_DEPTH>>(arguments, panel.a, panel.k, blockIdx.x,
                                                                 [&](auto &block) { work(block, panel.a); });
    else
        sn_for_each_block<sn_block_of_b<SN_BOX, SN_BLOCK_DEPTH>>(
            arguments, panel.b, panel.k, blockIdx.x - panel.a.workers, [&](auto &block) { work(block, panel.b); });
}

// Rounds two values to 16 bits, to nearest, and leaves in each what the rounding lost.
template <class Half> inline unsigned sn_take_pair(float &first, float &second) {
    unsigned pair = Half::pair(first, second);
    Half low, high;
    low.bits = pair;
    high.bits = pair >> 16;
    first -= sn_widen(low);
    second -= sn_widen(high);
    return pair;
}

// Writes the block as a sum of PLANES planes, and uses up its values.
template <class Half, int PLANES, class Block>
inline void sn_write_planes(Block &block, const sn_planes &planes, int k) {
#pragma unroll
    for (int plane = 0; plane < PLANES; plane++)
        block.write(planes, k, plane,
                    [&](int r, int e) { return sn_take_pair<Half>(block.values[r][e], block.values[r][e + 1]); });
}
