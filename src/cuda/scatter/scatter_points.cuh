// Where the points of a scatter's inner space lie. NESTS says whether it has several dimensions.

inline i64 divide(i64 n, i64 d) {
    return (n | d) >> 32 ? n / d : u32(n) / u32(d);
}

__noinline__ i64 nested_offset(const sn_apply_work &a, const i64 *strides, i64 point) {
    i64 offset = 0;
#pragma unroll 1
    for (int d = a.rank - 1; d > 0; d--) {
        const i64 rest = divide(point, a.sizes[d]);
        offset += (point - rest * a.sizes[d]) * strides[d];
        point = rest;
    }
    return offset + point * strides[0];
}

inline i64 offset_of(const sn_apply_work &a, const i64 *strides, i64 point) {
    return NESTS ? nested_offset(a, strides, point) : point * strides[0];
}
