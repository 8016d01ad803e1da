// A block of an operand, LINES by DEPTH, spread over the registers of a thread block so that reading it is coalesced.

template <template <int> class Operand, bool IS_DEPTH_FASTEST, int LINES, int DEPTH> struct sn_block {
    static constexpr bool DEPTH_FASTEST = IS_DEPTH_FASTEST;
    static constexpr int ACROSS = (DEPTH_FASTEST ? DEPTH : LINES) / SN_RUN;
    static constexpr int ROWS = LINES * DEPTH / SN_RUN / SN_PASS_THREADS;

    Operand<ROWS> operand;
    sn_patch<ROWS> patch;
    sn_real values[ROWS][SN_RUN];

    // Where values[r][e] lies in the block: in the order of storage, and then as a line and a depth.
    static int row(int r) {
        return threadIdx.x / ACROSS * ROWS + r;
    }
    static int column(int e) {
        return threadIdx.x % ACROSS * SN_RUN + e;
    }
    static int line(int r, int e) {
        return DEPTH_FASTEST ? row(r) : column(e);
    }
    static int depth(int r, int e) {
        return DEPTH_FASTEST ? column(e) : row(r);
    }
    template <class Work> static void for_each(Work work) {
        sn_for_patch<ROWS>(work);
    }

    void start_reading(const sn_arguments &arguments, int first_line, int end_line, int first_depth, int end_depth) {
        patch = sn_make_patch<ROWS, Operand<ROWS>::WHOLE_RUNS>(
            (DEPTH_FASTEST ? first_line : first_depth) + row(0), 1, DEPTH_FASTEST ? end_line : end_depth,
            (DEPTH_FASTEST ? first_depth : first_line) + column(0), 1, DEPTH_FASTEST ? end_depth : end_line);
        operand.load(arguments, patch);
    }

    // What lies past either end reads as zero.
    void finish_reading(const sn_arguments &arguments) {
        operand.apply(arguments, patch, values);
        for_each([&](int r, int e) { values[r][e] = patch.live(r, e) ? values[r][e] : 0; });
    }
};

template <int LINES, int DEPTH> using sn_block_of_a = sn_block<sn_operand_a, SN_A_DEPTH_FASTEST, LINES, DEPTH>;
template <int LINES, int DEPTH> using sn_block_of_b = sn_block<sn_operand_b, SN_B_DEPTH_FASTEST, LINES, DEPTH>;
