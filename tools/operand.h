// One NAME=VALUE of the command line, or a result that the tool adds to them.
#ifndef TOOL_OPERAND_H
#define TOOL_OPERAND_H

#include <sinter/sinter.h>

typedef enum operand_kind { OPERAND_NUMBER, OPERAND_RANDOM, OPERAND_FILE, OPERAND_RESULT } operand_kind;

typedef struct operand {
    char name[SN_MAX_NAME + 1];
    char alias[32]; // if not empty, the name that the formula knows it by
    operand_kind kind;
    const char *path;
    sn_expr number;
    sn_tensor tensor; // a placeholder on the job's device, until operand_realize
    sn_tensor loaded; // a file's values on the host, until then
} operand;

// Reads the argument, and any file that it names.
void operand_parse(operand *o, const char *argument, sn_device device);

// Gives a tensor from the command line its memory and values. Random integers lie from 0 to below `integer_limit`.
void operand_realize(operand *o, int64_t integer_limit);

void operand_free(operand *o);

// Writes "f32[64,32]", and the layout unless that is dense.
void print_type(FILE *out, sn_tensor x);

static inline bool is_sparse(sn_tensor x) {
    return x.layout == SN_CSR || x.layout == SN_CSC;
}

static inline bool holds_floats(sn_tensor x) {
    return x.dtype == SN_F16 || x.dtype == SN_BF16 || x.dtype == SN_F32 || x.dtype == SN_F64;
}

#endif
