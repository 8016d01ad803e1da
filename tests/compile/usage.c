// Uses the public macros as a caller would. It must compile silently as C11 and as C++17, and must not compile once
// MISTAKE picks one of the mistakes below.
#include <sinter/sinter.h>

// Were a macro to name its operand twice, this would expand to 2^64 copies.
#define STEP(x) sn_tanh(sn_add(sn_transpose(sn_sum(x, 0, SN_KEEPDIMS)), 1))
#define STEPS_4(x) STEP(STEP(STEP(STEP(x))))
#define STEPS_16(x) STEPS_4(STEPS_4(STEPS_4(STEPS_4(x))))

struct layer {
    sn_tensor w;
};

sn_status use(float *memory, const double *constants, const struct layer *layer, size_t count);

sn_status use(float *memory, const double *constants, const struct layer *layer, size_t count) {
    sn_tensor x = sn_wrap(memory, SN_CPU, SN_F32, 2, count);
    const sn_tensor c = sn_wrap(constants, SN_CPU, SN_F64, count);
    sn_tensor view = sn_flip(sn_slice(sn_transpose(x), 0, 1, SN_END, 2));
    const sn_expr numbers = sn_add(sn_mul('a', 2U), sn_where(count > 1, 1.5F, sn_sub(2.5L, count)));
    sn_expr lazy_view = sn_reshape(sn_add(x, c), -1), temporary = sn_temp();
    double total;
    sn_plan *plan;

#if MISTAKE == 1
    lazy_view = sn_add(x, "text");
#elif MISTAKE == 2
    lazy_view = sn_add(x, memory);
#elif MISTAKE == 3
    lazy_view = sn_tanh(&x);
#elif MISTAKE == 4
    lazy_view = sn_tanh(*layer);
#elif MISTAKE == 5
    view = sn_transpose(lazy_view);
#elif MISTAKE == 6
    x = sn_wrap(layer, SN_CPU, SN_F32, 2);
#elif MISTAKE == 7
    if (sn_item(x, constants)) return SN_OK;
#elif MISTAKE == 8
    if (sn_formula("x = memory", x, memory)) return SN_OK;
#elif MISTAKE == 9
    sn_assign(x, 1);
#elif MISTAKE == 10
    sn_run(sn_set(x, 1));
#elif MISTAKE == 11
    sn_formula("x = 1", x);
#elif MISTAKE == 12
    sn_sync();
#endif

    if (sn_assign(view, STEPS_16(x)) || sn_add_assign(x, sn_dot(layer->w, numbers)) ||
        sn_run(sn_let(temporary, lazy_view), sn_set_div(sn_take(x, sn_arange(0, 2, 1), 0), temporary)) ||
        sn_item(sn_var(sn_concatenate(0, x, sn_pad(c, 0, 1, 1, 0), sn_uniform(sn_shaped(3), 7, count))), &total) ||
        sn_formula("x = tanh(w @ x + c) * count", x, layer->w, c, count, sn_bind("f", sn_op_tanh)) ||
        sn_prepare(&plan, sn_set(x, sn_as("rate", 0.5))))
        return SN_ERR_ARGUMENT;
    return sn_plan_run(plan) ? SN_ERR_ARGUMENT : sn_plan_run(plan, sn_as("rate", total), x);
}
