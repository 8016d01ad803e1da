// A patch is the points of a two-dimensional space that one thread handles at once: some rows, and a run of columns in
// each. The generated code for an epilogue or an operand takes a patch, and reaches memory through the views below.
// The code before this file defines SN_RUN, the columns in a run: 4, or 2 or 1.

// Points past the edge are moved back inside, so loads need no test. They are not live, and are not stored.
template <int ROWS> struct sn_patch {
    int row[ROWS], column[SN_RUN];
    bool row_lives[ROWS], column_lives[SN_RUN];

    bool live(int r, int e) const {
        return row_lives[r] && column_lives[e];
    }
};

// With WHOLE_RUNS, the column step is 1, and the first column and the end are multiples of SN_RUN.
template <int ROWS, bool WHOLE_RUNS>
inline sn_patch<ROWS> sn_make_patch(int row, int row_step, int row_end, int column, int column_step, int column_end) {
    sn_patch<ROWS> patch;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        patch.row_lives[r] = row + r * row_step < row_end;
        patch.row[r] = min(row + r * row_step, row_end - 1);
    }
#pragma unroll
    for (int e = 0; e < SN_RUN; e++) {
        patch.column_lives[e] = column + (WHOLE_RUNS ? 0 : e * column_step) < column_end;
        patch.column[e] =
            WHOLE_RUNS ? min(column, column_end - SN_RUN) + e : min(column + e * column_step, column_end - 1);
    }
    return patch;
}

template <int ROWS, class Work> __forceinline__ void sn_for_patch(Work work) {
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int e = 0; e < SN_RUN; e++) work(r, e);
}

// The sn_value in an argument word.
template <class T> inline T sn_number(i64 word) {
    T number;
    memcpy(&number, &word, sizeof number);
    return number;
}

// A run in registers. If it was contiguous and aligned in memory, it came in one access.
template <class T, bool WIDE> struct sn_loaded_run {
    T elements[SN_RUN];

    T get(int e) const {
        return elements[e];
    }
};
template <class T> struct sn_loaded_run<T, true> : sn_vector<T, SN_RUN> {};

// origin + count * step. Left to itself, the compiler widens a 32-bit step first and takes five instructions.
inline i64 sn_step_from(i64 origin, int count, i32 step) {
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(origin) : "r"(count), "r"(step));
    return origin;
}

inline i64 sn_step_from(i64 origin, int count, i64 step) {
    return origin + count * step;
}

// An index map, which gives positions or, for a view, addresses. Its steps are 32 bits wide where they fit, and the
// generated code gives the usual ones as constants.
template <class Step> struct sn_map {
    i64 origin;
    Step row_step, column_step;

    template <int ROWS> i64 of(const sn_patch<ROWS> &patch, int r, int e) const {
        return sn_step_from(origin + (i64)patch.column[e] * column_step, patch.row[r], row_step);
    }
};

// Stores a value of 1 to 32 bytes if `live`. Around a plain store the compiler puts a branch, and a patch's stores then
// come in one burst after all its arithmetic.
template <class T> inline void sn_store_if(bool live, i64 address, const T &value) {
    unsigned words[8] = {};
    memcpy(words, &value, sizeof value);
#define SN_STORE_IF(instruction, first) \
    asm volatile("{.reg .pred live; setp.ne.b32 live, %0, 0; @live st.global." instruction ";}" ::"r"(int(live)), \
                 "l"(address + 4 * first), "r"(words[first]), "r"(words[first + 1]), "r"(words[first + 2]), \
                 "r"(words[first + 3]) \
                 : "memory")
    if (sizeof value == 1) SN_STORE_IF("b8 [%1], %2", 0);
    if (sizeof value == 2) SN_STORE_IF("b16 [%1], %2", 0);
    if (sizeof value == 4) SN_STORE_IF("b32 [%1], %2", 0);
    if (sizeof value == 8) SN_STORE_IF("v2.b32 [%1], {%2, %3}", 0);
    if (sizeof value >= 16) SN_STORE_IF("v4.b32 [%1], {%2, %3, %4, %5}", 0);
    if (sizeof value == 32) SN_STORE_IF("v4.b32 [%1], {%2, %3, %4, %5}", 4);
}

// WIDE says that each run is contiguous and aligned.
template <class T, bool WIDE, class Step> struct sn_view {
    sn_map<Step> map;

    template <int ROWS> T *at(const sn_patch<ROWS> &patch, int r, int e) const {
        return (T *)__cvta_global_to_generic(map.of(patch, r, e));
    }

    template <int ROWS> void load(sn_loaded_run<T, WIDE> &run, const sn_patch<ROWS> &patch, int r) const {
        if constexpr (WIDE) {
            run.load(at(patch, r, 0));
        } else {
#pragma unroll
            for (int e = 0; e < SN_RUN; e++) run.elements[e] = *at(patch, r, e);
        }
    }

    template <int ROWS, class Value>
    void store(const sn_patch<ROWS> &patch, int r, const Value (&values)[SN_RUN]) const {
        if constexpr (WIDE) {
            sn_vector<T, SN_RUN> run;
            run.store((T *)&run, values);
            sn_store_if(patch.live(r, 0), map.of(patch, r, 0), run);
        } else {
#pragma unroll
            for (int e = 0; e < SN_RUN; e++)
                sn_store_if(patch.live(r, e), map.of(patch, r, e), sn_narrow<T>(values[e]));
        }
    }
};
