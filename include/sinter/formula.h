// Formulas: statements in NumPy's syntax, which build the same trees as the macros. docs/formulas.md has the language.
//
//     sn_formula("dst = tanh(A @ B + c)", dst, A, B, c);
//
// An argument is a tensor, a number, an expression or an op. It binds by its last identifier as written, so `layer->w`
// is `w`, or by the name that sn_as or sn_bind gives it. The text and the names need only last for the call.
// Each thread remembers its latest formulas, so a repeated call parses nothing and allocates nothing.
#ifndef SINTER_FORMULA_H
#define SINTER_FORMULA_H

#include <sinter/plan.h>

#define SN_MAX_FORMULA_BYTES (1 << 20)
#define SN_MAX_FORMULA_NESTING 200 // brackets, signs and exponents inside one another

typedef struct sn_argument {
    const char *name; // may be NULL if the value comes from sn_as
    sn_expr value;
    const sn_op *op; // if not NULL, the argument is this op and has no value
} sn_argument;

// sn_bind(name, x) is a tensor, number, expression or op as an sn_argument. The name is borrowed.
#define sn_bind(name, x) sn_argument_named_(name, SN_ARGUMENT_(x))

// sn_formula(text, argument...) checks the statements, plans them together and runs them in order. It takes up to 32
// arguments; sn_formula_array takes any number.
#define sn_formula(...) SN_FORMULA_FORM_(__VA_ARGS__)(sn_formula_, NULL, #__VA_ARGS__, __VA_ARGS__)
SN_API SN_CHECKED sn_status sn_formula_array(const char *text, const sn_argument *arguments, size_t count,
                                             const char *site);

// sn_prepare_formula(&plan, text, argument...) is sn_prepare for a formula. sn_plan_run can replace its tensors and
// numbers by name, except those from which an integer index, a bound, a size or an axis was worked out.
#define sn_prepare_formula(plan, ...) \
    SN_FORMULA_FORM_(__VA_ARGS__)(sn_prepare_formula_, plan, #__VA_ARGS__, __VA_ARGS__)
SN_API SN_CHECKED sn_status sn_prepare_formula_array(sn_plan **plan, const char *text, const sn_argument *arguments,
                                                     size_t count, const char *site);

// A name that a formula assigns, and that is either an argument or not read afterwards.
typedef struct sn_result {
    char name[SN_MAX_NAME + 1];
    ptrdiff_t argument; // its position among the arguments, or -1 if the caller has yet to allocate and bind it
    // Whether several statements assign it. As a temporary it may change its shape or dtype between them, which a bound
    // tensor cannot: to get its last value, add a statement that copies it to another name, and bind that.
    bool reassigned;
    sn_tensor like; // a placeholder with its shape, dtype and device
} sn_result;

// Finds a formula's results from its inputs, in the order of their first assignments, and computes nothing.
// Sets *found to their number, and writes as many as `capacity` allows.
SN_API SN_CHECKED sn_status sn_formula_results(sn_result *results, size_t capacity, size_t *found, const char *text,
                                               const sn_argument *arguments, size_t count, const char *site);

// The rest serves the macros. `written` is the text and the arguments as the caller wrote them.
SN_API SN_CHECKED sn_status sn_formula_(sn_plan **unused, const char *written, const char *text,
                                        const sn_argument *arguments, size_t count, const char *site);
SN_API SN_CHECKED sn_status sn_prepare_formula_(sn_plan **plan, const char *written, const char *text,
                                                const sn_argument *arguments, size_t count, const char *site);

#define SN_FORMULA_BARE_(function, plan, written, text) function(plan, NULL, text, NULL, 0, SN_HERE)
#define SN_FORMULA_BOUND_(function, plan, written, text, ...) \
    function(plan, written, text, SN_ARRAY_(sn_argument, SN_EACH_(SN_ARGUMENT_, __VA_ARGS__)), SN_COUNT_(__VA_ARGS__), \
             SN_HERE)
#define SN_8_TIMES_(x) x, x, x, x, x, x, x, x
#define SN_32_TIMES_(x) SN_8_TIMES_(x), SN_8_TIMES_(x), SN_8_TIMES_(x), SN_8_TIMES_(x)
#define SN_34TH_(first, ...) SN_33RD_(__VA_ARGS__)
#define SN_FORMULA_FORM_(...) SN_34TH_(__VA_ARGS__, SN_32_TIMES_(SN_FORMULA_BOUND_), SN_FORMULA_BARE_, 0)

static inline sn_argument sn_argument_of_(sn_expr value, const sn_op *op) {
    // Keeps the words in registers. GCC would spill them one by one and read them back as a pair, which stalls.
    uint64_t tag = value.tag_, bits = value.bits_;
    __asm__("" : "+r"(tag), "+r"(bits));
    sn_argument argument = {NULL, {tag, bits}, op};
    return argument;
}
static inline sn_argument sn_argument_named_(const char *name, sn_argument argument) {
    argument.name = name;
    return argument;
}

#ifdef __cplusplus
template <class T> inline auto sn_argument_(const T &x) -> decltype(sn_argument_of_(sn_lazy(x), nullptr)) {
    return sn_argument_of_(sn_lazy(x), nullptr);
}
inline sn_argument sn_argument_(const sn_op *op) {
    return sn_argument_of_(sn_immediate_(SN_TAG_NONE_, 0), op);
}
inline sn_argument sn_argument_(const sn_argument &argument) {
    return argument;
}
#define SN_ARGUMENT_(x) sn_argument_(x)
#else
#define SN_ARGUMENT_CONVERTER_(type, suffix, convert) \
    static inline sn_argument sn_argument_##suffix##_(const type *value) { \
        return sn_argument_of_(sn_from_##suffix##_(value), NULL); \
    }
SN_OPERAND_TABLE_(SN_ARGUMENT_CONVERTER_)
static inline sn_argument sn_argument_op_(const sn_op *const *op) {
    return sn_argument_of_(sn_immediate_(SN_TAG_NONE_, 0), *op);
}
static inline sn_argument sn_argument_mutable_op_(sn_op *const *op) {
    return sn_argument_of_(sn_immediate_(SN_TAG_NONE_, 0), *op);
}
static inline sn_argument sn_argument_bound_(const sn_argument *argument) {
    return *argument;
}
// clang-format off
#define SN_ARGUMENT_CHOICE_(type, suffix, convert) , type: sn_argument_##suffix##_
#define SN_ARGUMENT_IN_(x, local) \
    __extension__({ \
        __auto_type local = (x); \
        _Generic(local, const sn_op *: sn_argument_op_, sn_op *: sn_argument_mutable_op_, \
                 sn_argument: sn_argument_bound_ SN_OPERAND_TABLE_(SN_ARGUMENT_CHOICE_))(&local); \
    })
// clang-format on
#define SN_ARGUMENT_(x) SN_ARGUMENT_IN_(x, SN_LOCAL_)
#endif

#endif
