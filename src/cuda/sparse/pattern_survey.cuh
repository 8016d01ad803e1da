// The kernels that only read a pattern.

PATTERN_KERNEL(sinter_pattern_check_offsets) {
    sn_await_predecessor();
    const sn_pattern_side &s = a.from;
    for_each(s.line_count + 1, [&](i64 line) {
        const i64 start = offset_at(s, line);
        const bool fits = line == s.line_count ? start == s.count : start <= offset_at(s, line + 1);
        if (!fits || (line == 0 && start != 0)) a.findings->bad_offsets = 1;
    });
}

PATTERN_KERNEL(sinter_pattern_check_indices) {
    sn_await_predecessor();
    if (a.findings->bad_offsets) return;
    const sn_pattern_side &s = a.from;
    i64 drops = 0, ties = 0;
    bool is_bad = false;
    const auto compare = [&](i64 entry, int times) {
        drops += times * (s.indices[entry - 1] > s.indices[entry]);
        ties += times * (s.indices[entry - 1] == s.indices[entry]);
    };
    for_each(s.count, [&](i64 entry) {
        is_bad |= u32(s.indices[entry]) >= s.width;
        if (entry > 0) compare(entry, 1);
    });
    // Steps from one line to the next do not count.
    for_each(s.line_count, [&](i64 line) {
        const i64 start = offset_at(s, line);
        if (start > 0 && start < offset_at(s, line + 1)) compare(start, -1);
    });
    if (is_bad) a.findings->bad_indices = 1;
    add_to(a.findings->drops, drops);
    add_to(a.findings->ties, ties);
}

PATTERN_KERNEL(sinter_pattern_count_occupied) {
    sn_await_predecessor();
    u64 longest = 0;
    add_up_weights(a, [&](i64 line) {
        const u64 length = length_of(a.from, line);
        longest = max(longest, length);
        return length > 0;
    });
    for (int gap = 1; gap < 32; gap *= 2) longest = max(longest, __shfl_xor_sync(~0U, longest, gap));
    if (threadIdx.x % 32 == 0 && longest > 0) atomicMax(&a.findings->longest, longest);
}

PATTERN_KERNEL(sinter_pattern_place_occupied) {
    sn_await_predecessor();
    place_items(
        a, [&](i64 line) { return length_of(a.from, line) > 0; },
        [&](i64 line, i64 place, bool is_occupied) {
            if (is_occupied) a.to.lines[place] = line;
        });
}

PATTERN_KERNEL(sinter_pattern_list_lines) {
    sn_await_predecessor();
    for_each_entry(a.from, [&](i64 entry, int line) { a.from.lines[entry] = line; });
}
