#include "cuda/emit.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"

enum { MAX_SUMMARY_WORDS = 10, MAX_WORD_CHARS = 24 };

const char *sn_emit_type(sn_dtype dtype) {
    static const char *const types[SN_DTYPE_COUNT] = {
        [SN_F16] = "f16", [SN_BF16] = "bf16", [SN_F32] = "float", [SN_F64] = "double",
        [SN_I32] = "i32", [SN_I64] = "i64",   [SN_U8] = "u8",     [SN_BOOL] = "b8",
    };
    return types[dtype];
}

bool sn_emit_is_arithmetic(const sn_instr *instr) {
    switch (instr->kind) {
    case SN_I_CONST:
    case SN_I_MAP:
    case SN_I_FMA:
    case SN_I_FMS:
    case SN_I_FNMA:
    case SN_I_CAST:
    case SN_I_BOUND: return true;
    default: return false;
    }
}

// Floats go by their bits, which are exact and know no locale.
static void add_constant(sn_text *out, sn_dtype type, sn_value value) {
    if (type == SN_F32)
        sn_text_add(out, "__uint_as_float(0x%08" PRIx32 ")", (uint32_t)value.i32);
    else if (type == SN_F64)
        sn_text_add(out, "__longlong_as_double(0x%016" PRIx64 ")", (uint64_t)value.i64);
    else if (type == SN_I32)
        sn_text_add(out, "(i32)%" PRId32, value.i32);
    else
        sn_text_add(out, "(i64)0x%" PRIx64 "ULL", (uint64_t)value.i64);
}

// The user may name an op anything, and only what is safe in an identifier is kept.
static void add_word(sn_text *out, const char *name) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t length = name ? strspn(name, safe) : 0;
    sn_text_add_bytes(out, name, length < MAX_WORD_CHARS ? length : MAX_WORD_CHARS);
}

static const char *body_of(const sn_op *op) {
    return op->body ? op->body : "";
}

// Two of the user's ops may share a name, so the body is part of the function's.
static void add_function_name(sn_text *out, const sn_op *op) {
    sn_text_add(out, op->id == SN_OP_USER ? "user_" : "sn_");
    add_word(out, op->name);
    if (op->id != SN_OP_USER) return;
    sn_text_add(out, "_%016" PRIx64, sn_hash_bytes(0, body_of(op), strlen(body_of(op))));
}

static void add_map(sn_text *out, const sn_op *op, const char *const operands[3]) {
    bool users = op->id == SN_OP_USER;
    if (users) sn_text_add(out, "sn_c::");
    add_function_name(out, op);
    for (int i = 0; i < (users ? 3 : op->arity); i++)
        sn_text_add(out, "%s%s", i ? ", " : "(", operands[i < op->arity ? i : 0]);
    sn_text_add(out, ")");
}

void sn_emit_value(sn_text *out, const sn_instr *instr, const char *const operands[3]) {
    const char *x = operands[0], *y = operands[1], *z = operands[2];
    switch (instr->kind) {
    case SN_I_CONST: add_constant(out, sn_register_type(instr->type), instr->constant); break;
    case SN_I_FMA: sn_text_add(out, "fma(%s, %s, %s)", x, y, z); break;
    case SN_I_FMS: sn_text_add(out, "fma(%s, %s, -%s)", x, y, z); break;
    case SN_I_FNMA: sn_text_add(out, "fma(-%s, %s, %s)", x, y, z); break;
    case SN_I_CAST: sn_text_add(out, "sn_cast<%s>(%s)", sn_emit_type(instr->type), x); break;
    case SN_I_BOUND: sn_text_add(out, "fault.bound(%s, %s, %s)", x, y, instr->args[2] == SN_NONE ? "true" : z); break;
    default: add_map(out, instr->op, operands); break;
    }
}

void sn_emit_user_ops(sn_text *out, const sn_kernel *const *kernels, int count) {
    for (int k = 0; k < count; k++) {
        for (int i = 0; kernels[k] && i < kernels[k]->instr_count; i++) {
            const sn_instr *instr = &kernels[k]->instrs[i];
            if (instr->kind != SN_I_MAP || instr->op->id != SN_OP_USER) continue;
            sn_text head = {0};
            sn_text_add(&head, "namespace sn_c {\ntemplate <class T> T ");
            add_function_name(&head, instr->op);
            if (head.failed || !out->chars || !strstr(out->chars, head.chars)) {
                sn_text_add_text(out, &head);
                // On a line of its own, the body is what NVRTC's log quotes, and may end in a comment.
                sn_text_add(out, "(T x, T y, T z) {\n    return (T)(\n        %s\n    );\n}\n}\n\n",
                            body_of(instr->op));
            }
            sn_text_free(&head);
        }
    }
}

static const char *word_of(const sn_kernel *kernel, const sn_instr *instr) {
    switch (instr->kind) {
    case SN_I_MAP: return instr->op->name;
    case SN_I_FMA:
    case SN_I_FMS:
    case SN_I_FNMA: return "fma";
    case SN_I_CAST: return "cast";
    case SN_I_RANDOM: return "random";
    case SN_I_LOAD: return kernel->accesses[instr->access].shift == SN_NONE ? NULL : "gather";
    case SN_I_REDUCE:
        if (instr->op->id == SN_OP_ADD) return "sum";
        if (instr->op->id == SN_OP_MUL) return "prod";
        return instr->op->id == SN_OP_MAXIMUM ? "max" : "min";
    default: return NULL;
    }
}

static int add_summary_words(sn_text *out, const sn_kernel *kernel) {
    const char *words[MAX_SUMMARY_WORDS];
    int count = 0;
    for (int i = 0; i < kernel->instr_count && count < MAX_SUMMARY_WORDS; i++) {
        const char *word = word_of(kernel, &kernel->instrs[i]);
        for (int j = 0; word && j < count; j++)
            if (strcmp(words[j], word) == 0) word = NULL;
        if (!word) continue;
        words[count++] = word;
        sn_text_add(out, "_");
        add_word(out, word);
    }
    return count;
}

void sn_emit_summary(sn_text *out, const sn_kernel *kernel) {
    if (add_summary_words(out, kernel) == 0) sn_text_add(out, "_copy");
}

void sn_emit_renaming(sn_text *source, sn_text *name, const char *written, const sn_kernel *epilogue) {
    sn_text made = {0};
    sn_text_add(&made, "sinter_%s", written + strlen("sn_"));
    if (epilogue) add_summary_words(&made, epilogue);
    sn_text_add(source, "#define %s ", written);
    sn_text_add_text(source, &made);
    sn_text_add(source, "\n");
    if (name)
        *name = made;
    else
        sn_text_free(&made);
}
