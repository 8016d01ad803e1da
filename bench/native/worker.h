// A worker process for a contender written in C or C++. bench/worker.py describes the protocol that it serves.
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <sinter/sinter.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { BENCH_MAX_OPERANDS = 8 };

// The names that the rows give their operands.
// clang-format off
#define BENCH_NAMES(N) \
    N(A) N(B) N(E) N(P) N(Q) N(S) N(W) N(X) N(Y) \
    N(b) N(c) N(d) N(g) N(h) N(m) N(p) N(r) N(t) N(u) N(v) N(w) N(x) N(y) N(z)
// clang-format on

// The row being timed, on contiguous operands.
typedef struct bench_case {
    const char *row, *formula;
    sn_device device;
    sn_dtype dtype;
    int threads;
    int count;
    const char *names[BENCH_MAX_OPERANDS];
    sn_tensor *tensors[BENCH_MAX_OPERANDS];
#define BENCH_FIELD(name) sn_tensor name;
    BENCH_NAMES(BENCH_FIELD)
#undef BENCH_FIELD
} bench_case;

// One call of what is timed.
typedef sn_status (*bench_call)(const bench_case *operands);

// One way to compute a row.
typedef struct bench_variant {
    const char *name;
    // Makes ready, and leaves *call NULL if the variant has no way with this case. It may overwrite the operands.
    sn_status (*open)(const bench_case *operands, bench_call *call);
    bool is_partial; // it does only part of the work, so its result is not checked
} bench_variant;

typedef struct bench_contender {
    const bench_variant *variants; // up to one without a name
    void (*print_version)(FILE *out, sn_device device);
    void (*drop)(void); // frees what the variants have opened; may be NULL
    bench_call finish;  // does what its calls leave undone, untimed, before a result is checked; may be NULL
} bench_contender;

// Serves requests from standard input until it ends, and gives the exit status. The arguments are the program's:
// CONTENDER DEVICE THREADS.
int bench_serve(const bench_contender *served, int argc, char **argv);

// Fails with a message of the benchmark's own, which stands in for sn_error().
__attribute__((format(printf, 1, 2))) sn_status bench_fail(const char *format, ...);

#define BENCH_TRY(call) \
    do { \
        sn_status status_ = (call); \
        if (status_ != SN_OK) return status_; \
    } while (0)

#ifdef __cplusplus
}
#endif
#endif
