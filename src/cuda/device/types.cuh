// The dtypes and their conversions. NVRTC has no standard headers, and is told that every function is for the device.
//
// Each "---" line starts a part and lists the names by which code asks for it: see sn_emit_link.

// --- i32 i64 u8 u16 u32 u64
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

// --- sn_is_float
template <class T> constexpr bool sn_is_float = T(0.5) != T(0);

// --- sn_await_predecessor
// Lets the next kernel's blocks take their places, and waits until the previous kernel's writes can be seen.
inline void sn_await_predecessor() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

// --- sn_widen sn_narrow sn_cast
// sn_widen takes an element in memory to its register type, and sn_narrow takes it back.
template <class T> T sn_widen(T x) {
    return x;
}
inline i32 sn_widen(u8 x) {
    return x;
}
template <class T, class R> T sn_narrow(R x) {
    return T(x);
}

// --- sn_cast
// Any conversion, giving T's register type. The hardware saturates, but does not always take NaN to 0.
template <class T> struct sn_caster {
    template <class R> static auto apply(R x) {
        if constexpr (!sn_is_float<R> || sn_is_float<T>)
            return sn_widen(T(x));
        else if constexpr (sizeof(T) == 1)
            return i32(fmin(fmax(x, R(0)), R(255)));
        else if constexpr (sizeof(T) == 4)
            return sizeof(R) == 4 ? __float2int_rz(x) : x != x ? 0 : __double2int_rz(x);
        else
            return x != x ? i64(0) : sizeof(R) == 4 ? __float2ll_rz(x) : __double2ll_rz(x);
    }
};
template <class T, class R> auto sn_cast(R x) {
    return sn_caster<T>::apply(x);
}

// --- sn_half_caster
// Rounding first to the odd float, if inexact, keeps the second rounding from going the other way.
template <class T> struct sn_half_caster {
    template <class R> static float apply(R x) {
        float near;
        if constexpr (!sn_is_float<R>)
            near = __ll2float_rz(x);
        else
            near = sizeof(R) == 4 ? x : __double2float_rz(x);
        if (R(near) != x) near = __uint_as_float(__float_as_uint(near) | 1);
        return sn_widen(sn_narrow<T>(near));
    }
};
template <class T> struct sn_caster;

// --- b8
struct b8 {
    u8 bits;
    b8() = default;
    explicit b8(i32 x) : bits(x) {}
};
inline i32 sn_widen(b8 x) {
    return x.bits != 0;
}
template <class T> struct sn_caster;
template <> struct sn_caster<b8> {
    template <class R> static i32 apply(R x) {
        return x != 0;
    }
};

// --- f16
struct f16 {
    u16 bits;
    f16() = default;
    explicit f16(float x) : bits(pair(x, 0)) {}
    // Two rounded at once, the first in the low half.
    static u32 pair(float low, float high) {
        u32 both;
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(low), "f"(high));
#else
        asm("{.reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
            : "=r"(both)
            : "f"(low), "f"(high));
#endif
        return both;
    }
};
inline float sn_widen(f16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}
template <> struct sn_caster<f16> : sn_half_caster<f16> {};

// --- bf16
struct bf16 {
    u16 bits;
    bf16() = default;
    explicit bf16(float x) : bits(pair(x, 0)) {}
    static u32 pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
        u32 both;
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(low), "f"(high));
        return both;
#else
        auto round = [](float x) {
            u32 wide = __float_as_uint(x);
            return x != x ? 0x7fffU : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
        };
        return round(low) | round(high) << 16;
#endif
    }
};
inline float sn_widen(bf16 x) {
    return __uint_as_float(u32(x.bits) << 16);
}
template <> struct sn_caster<bf16> : sn_half_caster<bf16> {};
