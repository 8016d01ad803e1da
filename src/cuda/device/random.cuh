// Philox4x32-10, the counter-based generator of Salmon and others (2011), and the RANDOM instruction.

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

// --- sn_random_words
// N words from `position` on. They come from N/4 blocks, or one more if the run starts inside a block.
template <int N> void sn_random_words(i32 (&out)[N], u64 seed, u64 position, u32 stream) {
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

// --- sn_turn
// The cosine and sine of 2 pi v, for v in [0, 1). With s = 1/2 - v and t = |s| - 1/4, which are exact, both are sines
// of at most a right angle. So floats take one minimax polynomial, and no range reduction.
inline void sn_turn(float v, float &cosine, float &sine) {
    const auto sine_of = [](float turn) {
        const float r = 6.2831855f * turn, q = r * r;
        return fmaf(r * q, fmaf(fmaf(fmaf(2.6054586e-06f, q, -0.00019809553f), q, 0.008333067f), q, -0.1666666f), r);
    };
    const float s = 0.5f - v, t = fabsf(s) - 0.25f;
    cosine = sine_of(t);
    sine = sine_of(copysignf(0.25f - fabsf(t), s));
}
inline void sn_turn(double v, double &cosine, double &sine) {
    sincospi(2 * v, &sine, &cosine);
}

// --- sn_normal_pairs
// N normal numbers from the start of the pair that has `position`.
template <class T, int N> void sn_normal_pairs(T (&out)[N], u64 seed, u64 position, u32 stream) {
    i32 high[N], low[N];
    sn_random_words(high, seed, position & ~u64(1), stream);
    if constexpr (sizeof(T) == 8) sn_random_words(low, seed, position & ~u64(1), stream + 1);
    const auto fraction = [&](int i) {
        if constexpr (sizeof(T) == 4)
            return (high[i] & 0xffffff) * 0x1p-24f;
        else
            return (u64(high[i] & 0xffffff) << 29 | low[i] & 0x1fffffff) * 0x1p-53;
    };
#pragma unroll
    for (int i = 0; i < N; i += 2) {
        const T radius = sqrt(-2 * log(1 - fraction(i)));
        T sine, cosine;
        sn_turn(fraction(i + 1), cosine, sine);
        out[i] = radius * cosine;
        out[i + 1] = radius * sine;
    }
}

// --- sn_random
// The element at one position of a stream.
template <class T> T sn_random(u64 seed, u64 position, u32 stream) {
    if constexpr (sn_is_float<T>) {
        T pair[2];
        sn_normal_pairs(pair, seed, position, stream);
        return position & 1 ? pair[1] : pair[0];
    } else {
        i32 word[1];
        sn_random_words(word, seed, position, stream);
        return word[0];
    }
}

// --- sn_random_run
// An even number of elements from `position` on.
template <class T, int N> void sn_random_run(T (&out)[N], u64 seed, u64 position, u32 stream) {
    if constexpr (sn_is_float<T>) {
        sn_normal_pairs(out, seed, position, stream);
        if (position % 2 == 0) return;
#pragma unroll
        for (int i = 1; i < N; i++) out[i - 1] = out[i];
        out[N - 1] = sn_random<T>(seed, position + N - 1, stream);
    } else {
        sn_random_words(out, seed, position, stream);
    }
}
