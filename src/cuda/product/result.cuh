// How threads share out the result. Some lanes cover SN_WIDTH columns: side by side in whole runs where the stores can
// be wide, and otherwise interleaved, so that narrow stores are still coalesced.

constexpr bool SN_WHOLE_RUNS = sn_epilogue<1>::WHOLE_RUNS;
constexpr int SN_LANES = SN_WIDTH / SN_RUN, SN_COLUMN_STEP = SN_WHOLE_RUNS ? 1 : SN_LANES;

inline int sn_lane_column(int lane) {
    return SN_WHOLE_RUNS ? lane * SN_RUN : lane;
}

// `row` and `column` count from the panel's corner.
template <int ROWS> inline sn_patch<ROWS> sn_result_patch(const sn_panel &panel, int row, int row_step, int column) {
    return sn_make_patch<ROWS, SN_WHOLE_RUNS>(panel.a.first + row, row_step, panel.a.end, panel.b.first + column,
                                              SN_COLUMN_STEP, panel.b.end);
}
