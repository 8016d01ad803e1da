// The kernels that write a new pattern, and its values. The text before this file defines their type, Real.

// From the line of each entry.
PATTERN_KERNEL(sinter_pattern_find_offsets) {
    sn_await_predecessor();
    for_each(a.to.line_count + 1, [&](i64 line) {
        const i64 start = first_that(a.to.count, [&](i64 entry) { return a.to.lines[entry] >= line; });
        set_offset(a.to, a.to.offsets, line, start);
    });
}

inline Real value_at(const sn_pattern_side &s, i64 entry) {
    return s.values ? ((const Real *)s.values)[entry] : 1;
}

// The items are the elements of a dense matrix.

PATTERN_KERNEL(sinter_pattern_count_nonzero) {
    sn_await_predecessor();
    add_up_weights(a, [&](i64 i) { return ((const Real *)a.from.values)[i] != 0; });
}

PATTERN_KERNEL(sinter_pattern_place_nonzero) {
    sn_await_predecessor();
    const Real *elements = (const Real *)a.from.values;
    place_items(
        a, [&](i64 i) { return elements[i] != 0; },
        [&](i64 i, i64 place, bool is_kept) {
            if (!is_kept) return;
            const i64 line = i >> 32 ? i / a.to.width : u32(i) / u32(a.to.width);
            a.to.lines[place] = line;
            a.to.indices[place] = i - line * a.to.width;
            ((Real *)a.to.values)[place] = elements[i];
        });
}

// The items are picks of lines.

inline i64 picked_line(const sn_pattern_work &a, i64 i) {
    return a.picks[i] < 0 ? a.picks[i] + a.from.line_count : a.picks[i];
}

PATTERN_KERNEL(sinter_pattern_count_picked) {
    sn_await_predecessor();
    add_up_weights(a, [&](i64 i) {
        const u64 line = picked_line(a, i);
        if (line < a.from.line_count) return length_of(a.from, line);
        atomicMax(&a.findings->bad_pick, u64(a.items - i));
        return i64(0);
    });
}

PATTERN_KERNEL(sinter_pattern_place_picked) {
    sn_await_predecessor();
    place_items(
        a, [&](i64 i) { return length_of(a.from, picked_line(a, i)); },
        [&](i64 i, i64 place, i64 length) { set_offset(a.to, a.to.offsets, i + 1, place + length); });
}

PATTERN_KERNEL(sinter_pattern_copy_picked) {
    sn_await_predecessor();
    for_each_entry(a.to, [&](i64 entry, int line) {
        const i64 source = offset_at(a.from, picked_line(a, line)) + entry - offset_at(a.to, line);
        a.to.indices[entry] = a.from.indices[source];
        if (a.to.values) ((Real *)a.to.values)[entry] = value_at(a.from, source);
    });
}

// The items are the entries of a pattern, in their new order.

// Entries that are in the order of their indices get their lines as keys, for a second sort.
PATTERN_KERNEL(sinter_pattern_key_by_line) {
    sn_await_predecessor();
    for_each(a.items, [&](i64 i) {
        const u32 source = a.sorted[i];
        a.sorted[i] = u64(a.from.lines[source]) << SN_PATTERN_SOURCE_BITS | source;
    });
}

struct moving_entry {
    u32 source;
    int line, index; // in the result

    moving_entry(const sn_pattern_work &a, i64 i) {
        source = a.sorted ? a.sorted[i] : i;
        line = a.sorted ? a.sorted[i] >> SN_PATTERN_SOURCE_BITS : a.from.lines[i];
        index = (a.across ? a.from.lines : a.from.indices)[source];
    }

    bool is_where(const moving_entry &other) const {
        return line == other.line && index == other.index;
    }
};

// Of the repeats that are joined, the first stands for all.
inline bool is_kept(const sn_pattern_work &a, i64 i) {
    const moving_entry own(a, i);
    return own.line < a.to.line_count && own.index < a.to.width &&
           !(a.joins && i > 0 && own.is_where(moving_entry(a, i - 1)));
}

inline void move_entry(const sn_pattern_work &a, i64 i, i64 place) {
    const moving_entry own(a, i);
    Real value = a.to.values ? value_at(a.from, own.source) : 0;
    if (a.joins) {
        double sum = value;
        while (++i < a.items && own.is_where(moving_entry(a, i))) sum += value_at(a.from, moving_entry(a, i).source);
        value = sum;
    }
    a.to.lines[place] = own.line;
    a.to.indices[place] = own.index;
    if (a.to.order) set_offset(a.to, a.to.order, place, own.source);
    if (a.to.values) ((Real *)a.to.values)[place] = value;
}

PATTERN_KERNEL(sinter_pattern_move_all) {
    sn_await_predecessor();
    for_each(a.items, [&](i64 i) { move_entry(a, i, i); });
}

PATTERN_KERNEL(sinter_pattern_count_kept) {
    sn_await_predecessor();
    add_up_weights(a, [&](i64 i) { return is_kept(a, i); });
}

PATTERN_KERNEL(sinter_pattern_place_kept) {
    sn_await_predecessor();
    place_items(
        a, [&](i64 i) { return is_kept(a, i); },
        [&](i64 i, i64 place, bool kept) {
            if (kept) move_entry(a, i, place);
        });
}
