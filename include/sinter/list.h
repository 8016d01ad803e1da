// Lists of integers (sizes, axes, indices) as the variadic macros pass them on.
#ifndef SINTER_LIST_H
#define SINTER_LIST_H

#include <stdint.h>

typedef struct sn_ints {
    const int64_t *at;
    int count;
} sn_ints;

// SN_INTS(2, 3) makes a list that lasts until the end of the enclosing full expression.
#ifdef __cplusplus
template <int N> struct sn_ints_of_ {
    int64_t at[N];
    operator sn_ints() const {
        return sn_ints{at, N};
    }
};
template <class... T> inline sn_ints_of_<sizeof...(T)> sn_make_ints_(T... values) {
    return {{static_cast<int64_t>(values)...}};
}
#define SN_INTS(...) (sn_make_ints_(__VA_ARGS__))
#else
#define SN_INTS(...) \
    ((sn_ints){(const int64_t[]){__VA_ARGS__}, (int)(sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))})
#endif

// An open end of a slice. It also closes the lists of macros that may be given none.
#define SN_END INT64_MIN

#endif
