// Statements: the only things that compute.
//
// A statement acts as if its whole right side were computed first, whatever overlaps. A refused statement changes
// nothing. CPU work is finished on return; GPU work is queued on the calling thread's stream. Any thread may run
// statements at any time.
//
// A destination is a tensor, a view of one, a gather from one (which scatters), or a temporary.
#ifndef SINTER_RUN_H
#define SINTER_RUN_H

#include <sinter/each.h>
#include <sinter/expr.h>

typedef enum sn_assignment { SN_SET, SN_SET_ADD, SN_SET_SUB, SN_SET_MUL, SN_SET_DIV } sn_assignment;

// Valid as long as its two expressions are.
typedef struct sn_stmt {
    sn_expr destination, value;
    sn_assignment assignment;
    const char *site;
} sn_stmt;

static inline sn_stmt sn_stmt_(sn_expr destination, sn_expr value, sn_assignment assignment, const char *site) {
    sn_stmt statement = {destination, value, assignment, site};
    return statement;
}

#define sn_set(dst, e) sn_stmt_(sn_lazy(dst), sn_lazy(e), SN_SET, SN_HERE)
#define sn_set_add(dst, e) sn_stmt_(sn_lazy(dst), sn_lazy(e), SN_SET_ADD, SN_HERE)
#define sn_set_sub(dst, e) sn_stmt_(sn_lazy(dst), sn_lazy(e), SN_SET_SUB, SN_HERE)
#define sn_set_mul(dst, e) sn_stmt_(sn_lazy(dst), sn_lazy(e), SN_SET_MUL, SN_HERE)
#define sn_set_div(dst, e) sn_stmt_(sn_lazy(dst), sn_lazy(e), SN_SET_DIV, SN_HERE)

// A temporary holds a copy of the value that sn_let gives it, for the later statements of the same run. The copy need
// not reach memory.
SN_API sn_expr sn_temp(void);
#define sn_let(temp, e) sn_set(temp, e)

// Checks all the statements, plans them together and runs them in order. sn_run takes up to 32.
SN_API SN_CHECKED sn_status sn_run_array(const sn_stmt *statements, size_t count);
#define sn_run(...) sn_run_array(SN_ARRAY_(sn_stmt, __VA_ARGS__), SN_COUNT_(__VA_ARGS__))

// One statement.
SN_API SN_CHECKED sn_status sn_run_one(sn_expr destination, sn_expr value, sn_assignment assignment, const char *site);
#define sn_assign(dst, e) sn_run_one(sn_lazy(dst), sn_lazy(e), SN_SET, SN_HERE)
#define sn_add_assign(dst, e) sn_run_one(sn_lazy(dst), sn_lazy(e), SN_SET_ADD, SN_HERE)
#define sn_sub_assign(dst, e) sn_run_one(sn_lazy(dst), sn_lazy(e), SN_SET_SUB, SN_HERE)
#define sn_mul_assign(dst, e) sn_run_one(sn_lazy(dst), sn_lazy(e), SN_SET_MUL, SN_HERE)
#define sn_div_assign(dst, e) sn_run_one(sn_lazy(dst), sn_lazy(e), SN_SET_DIV, SN_HERE)

// Gives *like the shape, dtype and device that e would have after the statements (of which there may be none), as a
// placeholder. Computes nothing.
SN_API SN_CHECKED sn_status sn_infer(sn_tensor *like, sn_expr e, const sn_stmt *statements, size_t count);

// Computes an expression of one element and converts it to the type that `value` points to: float, double, a 32- or
// 64-bit integer, uint8_t or bool. It waits for the device, and reports its deferred errors.
SN_API SN_CHECKED sn_status sn_item_as(sn_expr e, void *value, sn_dtype dtype, const char *site);
#define sn_item(e, value) sn_item_as(sn_lazy(e), value, SN_DTYPE_AT_(value), SN_HERE)

#endif
