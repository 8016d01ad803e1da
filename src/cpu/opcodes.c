#include "cpu/opcodes.h"

#include "engine/engine.h"

// Each is indexed by whether the operands are reversed.
typedef struct opcodes {
    sn_cpu_opcode floats[2], integers[2];
    bool narrow_only;
} opcodes;

#define EITHER_WAY(name) \
    { SN_C_##name, SN_C_##name }
static const opcodes by_op[SN_OP_USER + 1] = {
    [SN_OP_ADD] = {EITHER_WAY(ADD), EITHER_WAY(IADD), false},
    [SN_OP_SUB] = {{SN_C_SUB, SN_C_RSUB}, {SN_C_ISUB, SN_C_IRSUB}, false},
    [SN_OP_MUL] = {EITHER_WAY(MUL), EITHER_WAY(IMUL), false},
    [SN_OP_DIV] = {.floats = {SN_C_DIV, SN_C_RDIV}},
    [SN_OP_NEG] = {{SN_C_NEG}, {SN_C_INEG}, false},
    [SN_OP_ABS] = {{SN_C_ABS}, {SN_C_IABS}, false},
    [SN_OP_SIGN] = {{SN_C_SIGN}, {SN_C_ISIGN}, false},
    [SN_OP_SQUARE] = {.floats = {SN_C_SQUARE}},
    [SN_OP_MAXIMUM] = {{SN_C_MAX, SN_C_RMAX}, EITHER_WAY(IMAX), false},
    [SN_OP_MINIMUM] = {{SN_C_MIN, SN_C_RMIN}, EITHER_WAY(IMIN), false},
    [SN_OP_RELU] = {{SN_C_RELU}, {SN_C_IRELU}, false},
    [SN_OP_FLOOR] = {.floats = {SN_C_FLOOR}},
    [SN_OP_CEIL] = {.floats = {SN_C_CEIL}},
    [SN_OP_ROUND] = {.floats = {SN_C_ROUND}},
    [SN_OP_SQRT] = {.floats = {SN_C_SQRT}},
    [SN_OP_RSQRT] = {.floats = {SN_C_RSQRT}},
    [SN_OP_EXP] = {.floats = {SN_C_EXP}, .narrow_only = true},
    [SN_OP_LOG] = {.floats = {SN_C_LOG}, .narrow_only = true},
    [SN_OP_TANH] = {.floats = {SN_C_TANH}, .narrow_only = true},
    [SN_OP_ERF] = {.floats = {SN_C_ERF}, .narrow_only = true},
    [SN_OP_SIGMOID] = {.floats = {SN_C_SIGMOID}, .narrow_only = true},
    [SN_OP_SOFTPLUS] = {.floats = {SN_C_SOFTPLUS}, .narrow_only = true},
    [SN_OP_GELU] = {.floats = {SN_C_GELU}, .narrow_only = true},
    [SN_OP_GELU_TANH] = {.floats = {SN_C_GELU_TANH}, .narrow_only = true},
    [SN_OP_LT] = {{SN_C_LT, SN_C_GT}, {SN_C_ILT, SN_C_IGT}, false},
    [SN_OP_LE] = {{SN_C_LE, SN_C_GE}, {SN_C_ILE, SN_C_IGE}, false},
    [SN_OP_EQ] = {EITHER_WAY(EQ), EITHER_WAY(IEQ), false},
    [SN_OP_NE] = {EITHER_WAY(NE), EITHER_WAY(INE), false},
    [SN_OP_BIT_AND] = {.integers = EITHER_WAY(IAND)},
    [SN_OP_BIT_OR] = {.integers = EITHER_WAY(IOR)},
    [SN_OP_BIT_XOR] = {.integers = EITHER_WAY(IXOR)},
    [SN_OP_BIT_NOT] = {.integers = {SN_C_INOT}},
};

sn_cpu_opcode sn_cpu_opcode_of(sn_op_id op, sn_dtype type, bool reversed) {
    if (by_op[op].narrow_only && type != SN_F32) return SN_C_END;
    return sn_is_float(type) ? by_op[op].floats[reversed] : by_op[op].integers[reversed];
}

sn_cpu_loop *sn_cpu_loop_of(const sn_cpu_level *level, sn_op_id op, sn_dtype type, bool by_number) {
    const sn_cpu_loops *loops = &sn_cpu_lanes_for(level, sn_cpu_lane_bytes(type))->library[op];
    return sn_is_float(type) ? loops->floats[by_number] : loops->integers[by_number];
}

sn_cpu_opcode sn_cpu_load_opcode(sn_dtype dtype, int lane_bytes) {
    static const sn_cpu_opcode widening[SN_DTYPE_COUNT] = {
        [SN_F16] = SN_C_LOAD_F16, [SN_BF16] = SN_C_LOAD_BF16, [SN_F32] = SN_C_LOAD_F32,
        [SN_I32] = SN_C_LOAD_I32, [SN_U8] = SN_C_LOAD_U8,     [SN_BOOL] = SN_C_LOAD_BOOL,
    };
    return (int)sn_element_size(dtype) >= lane_bytes && dtype != SN_BOOL ? SN_C_LOAD : widening[dtype];
}

sn_cpu_opcode sn_cpu_store_opcode(sn_dtype dtype, int lane_bytes) {
    static const sn_cpu_opcode narrowing[SN_DTYPE_COUNT] = {
        [SN_F16] = SN_C_STORE_F16, [SN_BF16] = SN_C_STORE_BF16, [SN_F32] = SN_C_STORE_F32,
        [SN_I32] = SN_C_STORE_I32, [SN_U8] = SN_C_STORE_U8,     [SN_BOOL] = SN_C_STORE_U8,
    };
    return (int)sn_element_size(dtype) >= lane_bytes ? SN_C_STORE : narrowing[dtype];
}

// Runs codes on one row of three arrays, which are the places 0 to 2.
static void run_codes(const sn_cpu_lanes *lanes, const sn_cpu_code *codes, void *to, const void *first,
                      const void *second, int64_t count) {
    char *places[] = {to, (char *)first, (char *)second};
    sn_cpu_frame frame;
    sn_cpu_step step;
    frame.places = places;
    step.codes = codes;
    step.out.place = SN_NONE;
    step.may_repeat = false;
    lanes->chain(&step, &frame, 1, count);
}

void sn_cpu_compute(const sn_cpu_level *level, sn_op_id op, sn_dtype type, void *to, const void *first,
                    const void *second, int64_t count) {
    const sn_cpu_opcode opcode = sn_cpu_opcode_of(op, type, false);
    const int size = sn_cpu_lane_bytes(type);
    if (opcode == SN_C_END) {
        sn_cpu_loop_of(level, op, type, false)(to, first, second, first, count);
        return;
    }
    const sn_cpu_code codes[] = {
        {.opcode = SN_C_LOAD, .x = {1, 0, size}},
        {.opcode = opcode, .x = {2, 0, size}},
        {.opcode = SN_C_STORE, .x = {0, 0, size}},
        {.opcode = SN_C_END},
    };
    run_codes(sn_cpu_lanes_for(level, size), codes, to, first, second, count);
}

void sn_cpu_convert(const sn_cpu_level *level, void *to, sn_dtype to_type, const void *from, sn_dtype from_type,
                    int64_t count) {
    const sn_cpu_code codes[] = {
        {.opcode = sn_cpu_load_opcode(from_type, sizeof(float)), .x = {1, 0, (int64_t)sn_element_size(from_type)}},
        {.opcode = sn_cpu_store_opcode(to_type, sizeof(float)), .x = {0, 0, (int64_t)sn_element_size(to_type)}},
        {.opcode = SN_C_END},
    };
    run_codes(level->narrow, codes, to, from, from, count);
}

// The portable level gives the same answer on every host, whichever device the number is meant for.
sn_value sn_cpu_apply(const sn_op *op, sn_dtype type, const sn_value *operands) {
    const sn_value *x = operands, *y = op->arity > 1 ? x + 1 : x, *z = op->arity > 2 ? x + 2 : x;
    sn_value result;
    if (op->id == SN_OP_USER)
        op->loop_f64(&result.f64, &x->f64, &y->f64, &z->f64, 1);
    else
        sn_cpu_compute(&sn_cpu_portable, op->id, type, &result, x, y, 1);
    return result;
}
