// Runs each f32 function on every input, at each SIMD level and on the GPU, and prints the manual's table of errors.
// It fails if one is past its promise.
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sinter/sinter.h>

#include "accuracy/errors.h"
#include "accuracy/inputs.h"

static const char usage[] = "usage: sweep [-j PROCESSES] [-e N] [-f GLOB] [TARGET...]\n"
                            "  -e N     take only every Nth piece of the inputs\n"
                            "  -f GLOB  take only the functions that match, such as 'exp*'\n"
                            "  TARGET   avx512, avx2, portable or cuda; by default all that this machine has\n";

// A piece stays in the CPU's cache. A GPU is shared among the processes, so it is given a whole batch at once.
enum { PIECE = 1 << 18, PIECES_IN_BATCH = 16, BATCH = PIECE * PIECES_IN_BATCH };
enum { AVX512, AVX2, PORTABLE, CUDA, TARGETS };
static const char *const target_names[TARGETS] = {"avx512", "avx2", "portable", "cuda"};

typedef struct options {
    int processes, every;
    const char *glob;
    bool wanted[TARGETS];
} options;

// What one process has found for one function.
typedef struct finding {
    uint64_t inputs[TARGETS];
    worst worst[TARGETS];
} finding;

typedef struct worker {
    const options *options;
    bool uses[TARGETS];
    int count; // of the inputs in x and y
    sn_tensor x, y, results[TARGETS];
    sn_tensor gpu_x, gpu_y, gpu_results;
} worker;

static void must(sn_status status) {
    if (status == SN_OK) return;
    fprintf(stderr, "%s\n", sn_error());
    exit(2);
}

static void evaluate(const function *f, sn_tensor results, sn_tensor x, sn_tensor y) {
    char text[64];
    snprintf(text, sizeof text, "results = %s", f->formula);
    must(f->operands == 1 ? sn_formula(text, results, x) : sn_formula(text, results, x, y));
}

// Whether the target before has the same results in this run, and has shown them to be no worse than what is known.
static bool repeats_previous(const float *const *results, int at, int target, const finding *found) {
    if (target == 0 || !results[target - 1] || found->worst[target - 1].ulps > found->worst[target].ulps) return false;
    const void *own = results[target] + at, *previous = results[target - 1] + at;
    return memcmp(own, previous, RUN * sizeof(float)) == 0;
}

static void sweep_piece(const worker *w, const function *f, int start, finding *found) {
    const float *results[TARGETS] = {[CUDA] = w->uses[CUDA] ? (float *)w->results[CUDA].data + start : NULL};
    for (int t = 0; t < CUDA; t++) {
        if (!w->uses[t]) continue;
        must(sn_set_simd(target_names[t]));
        evaluate(f, w->results[t], sn_narrow(w->x, 0, start, PIECE), sn_narrow(w->y, 0, start, PIECE));
        results[t] = w->results[t].data;
    }
    for (int at = 0; at < PIECE; at += RUN) {
        const float *x = (float *)w->x.data + start + at, *y = f->operands == 1 ? x : (float *)w->y.data + start + at;
        yardstick stick;
        yardstick_make(&stick, f, x, y);
        for (int t = 0; t < TARGETS; t++)
            if (results[t] && !repeats_previous(results, at, t, found))
                yardstick_measure(&stick, results[t] + at, x, y, &found->worst[t]);
    }
    for (int t = 0; t < TARGETS; t++) found->inputs[t] += results[t] ? PIECE : 0;
}

static void sweep_batch(const worker *w, int operands, finding *findings) {
    if (w->uses[CUDA]) must(sn_copy(w->gpu_x, w->x));
    if (w->uses[CUDA] && operands == 2) must(sn_copy(w->gpu_y, w->y));
    for (int i = 0; i < function_count; i++) {
        const function *f = &functions[i];
        if (f->operands != operands || fnmatch(w->options->glob, f->formula, 0) != 0) continue;
        if (w->uses[CUDA]) {
            evaluate(f, w->gpu_results, w->gpu_x, w->gpu_y);
            must(sn_copy(w->results[CUDA], w->gpu_results));
        }
        for (int start = 0; start < w->count; start += PIECE) sweep_piece(w, f, start, &findings[i]);
    }
}

// The process takes its turn of the pieces.
static void sweep_inputs(worker *w, int process, int operands, finding *findings) {
    uint64_t step = (uint64_t)PIECE * (uint64_t)w->options->every;
    uint64_t end = operands == 1 ? ALL_FLOATS : ALL_PAIRS;
    for (uint64_t first = step * (uint64_t)process; first < end;) {
        int most = w->uses[CUDA] ? BATCH : PIECE;
        for (w->count = 0; w->count < most && first < end; w->count += PIECE) {
            float *x = (float *)w->x.data + w->count, *y = (float *)w->y.data + w->count;
            if (operands == 1)
                fill_floats(x, first, PIECE);
            else
                fill_pairs(x, y, first, PIECE);
            first += step * (uint64_t)w->options->processes;
        }
        sweep_batch(w, operands, findings);
    }
}

static void work(const options *o, int process, finding *findings) {
    worker w = {.options = o, .x = sn_new(SN_CPU, SN_F32, BATCH), .y = sn_new(SN_CPU, SN_F32, BATCH)};
    sn_set_threads(1);
    for (int t = 0; t < CUDA; t++) {
        w.uses[t] = o->wanted[t] && sn_set_simd(target_names[t]) == SN_OK;
        w.results[t] = sn_new(SN_CPU, SN_F32, PIECE);
        must(sn_check(w.results[t]));
    }
    w.uses[CUDA] = o->wanted[CUDA] && sn_cuda_count() > 0;
    if (w.uses[CUDA]) {
        w.results[CUDA] = sn_new_pinned(SN_F32, BATCH);
        w.gpu_x = sn_new(SN_CUDA, SN_F32, BATCH);
        w.gpu_y = sn_new_like(w.gpu_x);
        w.gpu_results = sn_new_like(w.gpu_x);
    }
    must(sn_check(w.x));
    must(sn_check(w.y));
    sweep_inputs(&w, process, 1, findings);
    sweep_inputs(&w, process, 2, findings);
}

static bool run_processes(const options *o, finding *findings) {
    for (int process = 0; process < o->processes; process++) {
        pid_t child = fork();
        if (child < 0) return false;
        if (child > 0) continue;
        work(o, process, findings + (ptrdiff_t)process * function_count);
        _exit(0);
    }
    bool fine = true;
    for (int status; wait(&status) > 0;) fine &= status == 0;
    return fine;
}

static finding merge(const options *o, const finding *findings, int i) {
    finding all = {0};
    for (int process = 0; process < o->processes; process++) {
        const finding *own = &findings[process * function_count + i];
        for (int t = 0; t < TARGETS; t++) {
            all.inputs[t] += own->inputs[t];
            if (own->worst[t].ulps > all.worst[t].ulps) all.worst[t] = own->worst[t];
        }
    }
    return all;
}

// Prints a function's row, and on standard error each broken promise. Returns how many those are.
static int print_row(const function *f, const finding *found) {
    uint64_t inputs = 0;
    for (int t = 0; t < TARGETS; t++) inputs = found->inputs[t] ? found->inputs[t] : inputs;
    if (!inputs) return 0;
    printf("| `%s` | 2^%.3g |", f->formula, log2((double)inputs));
    for (int t = 0; t < TARGETS; t++) {
        double ulps = found->worst[t].ulps;
        printf(!found->inputs[t] ? " |"
               : ulps > 1e4      ? " wrong |"
               : ulps > 0        ? " %.2f |"
                                 : " exact |",
               ceil(ulps * 100) / 100);
    }
    printf("\n");
    fflush(stdout);

    int broken = 0;
    for (int t = 0; t < TARGETS; t++) {
        const worst *w = &found->worst[t];
        if (w->ulps <= f->allowed_ulps) continue;
        fprintf(stderr, "%s on %s is %.9g at x = %.9g, y = %.9g\n", f->formula, target_names[t], w->result, w->x, w->y);
        broken++;
    }
    return broken;
}

static bool read_options(options *o, int argc, char **argv) {
    *o = (options){.processes = 1, .every = 1, .glob = "*"};
    for (int option; (option = getopt(argc, argv, "j:e:f:")) != -1;) {
        if (option == '?') return false;
        if (option == 'f')
            o->glob = optarg;
        else
            *(option == 'j' ? &o->processes : &o->every) = (int)strtol(optarg, NULL, 10);
    }
    int named = 0;
    for (int t = 0; t < TARGETS; t++) {
        for (int i = optind; i < argc; i++) o->wanted[t] |= strcmp(argv[i], target_names[t]) == 0;
        named += o->wanted[t];
        o->wanted[t] |= optind == argc;
    }
    return named == argc - optind && o->processes >= 1 && o->processes <= 1024 && o->every >= 1;
}

int main(int argc, char **argv) {
    options o;
    if (!read_options(&o, argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    size_t bytes = sizeof(finding) * (size_t)o.processes * (size_t)function_count;
    finding *findings = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (findings == MAP_FAILED || !run_processes(&o, findings)) {
        fputs("a process of the sweep has failed\n", stderr);
        return 2;
    }

    printf("| Function | Inputs | avx512 | avx2 | portable | cuda |\n|---|---|---|---|---|---|\n");
    int broken = 0;
    for (int i = 0; i < function_count; i++) {
        finding found = merge(&o, findings, i);
        broken += print_row(&functions[i], &found);
    }
    return broken > 0;
}
