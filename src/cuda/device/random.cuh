// Philox4x32-10, the counter-based generator of Salmon and others (2011).

// --- sn_philox
struct sn_philox {
    u32 words[4];

    sn_philox(u64 seed, u64 block, u32 stream) : words{u32(block), u32(block >> 32), stream, 0} {
        u32 low = u32(seed), high = u32(seed >> 32);
#pragma unroll
        for (int round = 0; round < 10; round++, low += 0x9e3779b9, high += 0xbb67ae85) {
            u64 first = u64(0xd2511f53) * words[0], second = u64(0xcd9e8d57) * words[2];
            words[0] = u32(second >> 32) ^ words[1] ^ low;
            words[1] = u32(second);
            words[2] = u32(first >> 32) ^ words[3] ^ high;
            words[3] = u32(first);
        }
    }
};

// --- sn_random
// The word at one position of a stream.
inline i32 sn_random(u64 seed, u64 position, u32 stream) {
    sn_philox block(seed, position / 4, stream);
    u32 even = position & 2 ? block.words[2] : block.words[0], odd = position & 2 ? block.words[3] : block.words[1];
    return position & 1 ? odd : even;
}

// --- sn_random_run
// N words from `position` on. They come from N/4 blocks, or one more if the run starts inside a block.
template <int N> void sn_random_run(i32 (&out)[N], u64 seed, u64 position, u32 stream) {
    constexpr int BLOCKS = (N + 3) / 4;
    const u32 skip = position % 4;
    u32 words[4 * BLOCKS + 4] = {};
    const auto draw = [&](int b) {
        const sn_philox block(seed, (position + 4 * b) / 4, stream);
#pragma unroll
        for (int i = 0; i < 4; i++) words[4 * b + i] = block.words[i];
    };
#pragma unroll
    for (int b = 0; b < BLOCKS; b++) draw(b);
    if (skip) {
        if (skip + N > 4 * BLOCKS) draw(BLOCKS);
#pragma unroll
        for (int i = 0; i < N; i++) words[i] = skip == 1 ? words[i + 1] : skip == 2 ? words[i + 2] : words[i + 3];
    }
#pragma unroll
    for (int i = 0; i < N; i++) out[i] = words[i];
}
