// What the command line asks for: a formula, its operands and its results; and the commands that carry it out.
#ifndef TOOL_JOB_H
#define TOOL_JOB_H

#include "operand.h"

typedef struct job {
    const char *text; // the formula as given
    char *formula;    // and with the statements that the tool adds
    sn_device device;
    const char *out; // the directory for results, or NULL
    bool json, source;

    operand *operands; // those given, then the results that are not among them
    sn_argument *arguments;
    size_t given, count;
    size_t *results; // positions among the operands
    size_t result_count;
} job;

// Reads the operands, checks the formula and finds its results. Every tensor is then a placeholder.
void job_open(job *j, const char *formula, char *const *operands, size_t count);

// Gives the tensors memory and values.
void job_realize(job *j);

// The operands as the formula's arguments. They are expressions, so take them afresh for each use.
const sn_argument *job_arguments(job *j);

sn_status job_run(job *j);
void job_close(job *j);

static inline operand *job_result(const job *j, size_t i) {
    return &j->operands[j->results[i]];
}

static inline const char *job_device_name(const job *j) {
    return j->device == SN_CPU ? "cpu" : "cuda";
}

void command_eval(job *j);
void command_explain(job *j);
void command_bench(job *j);

#endif
