// The worker's side of the protocol: reads requests, times calls and writes replies.
#include "worker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "operands.h"

enum { MAX_FIELDS = 5 + BENCH_MAX_OPERANDS, MAX_VARIANTS = 16, LINE_BYTES = 8192 };

static const bench_contender *contender;
static bench_case operands;
static bench_call calls[MAX_VARIANTS]; // of the variants that are open
static char failure[512];

sn_status bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return SN_ERR_BACKEND;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void reply_text(const char *key, const char *text) {
    printf("{\"%s\": \"", key);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    puts("\"}");
}

static void drop(void) {
    if (contender->drop) contender->drop();
    memset(calls, 0, sizeof calls);
    bench_free_operands(&operands);
}

static sn_status load(char **fields, int count) {
    static char row[64], formula[LINE_BYTES];
    drop();
    snprintf(row, sizeof row, "%s", fields[0]);
    snprintf(formula, sizeof formula, "%s", fields[2]);
    operands.row = row;
    operands.formula = formula;
    for (operands.dtype = 0; strcmp(sn_dtype_name(operands.dtype), fields[1]) != 0; operands.dtype++)
        if (operands.dtype == SN_F64) return bench_fail("'%s' is not a float dtype", fields[1]);
    for (int i = 4; i < count; i++) BENCH_TRY(bench_add_operand(&operands, fields[3], fields[i]));
    BENCH_TRY(sn_sync());

    printf("{\"variants\": [");
    for (int i = 0; contender->variants[i].name; i++) printf("%s\"%s\"", i ? ", " : "", contender->variants[i].name);
    puts("]}");
    return SN_OK;
}

static sn_status open_variant(const char *name, int *index) {
    for (int i = 0; contender->variants[i].name; i++) {
        if (strcmp(contender->variants[i].name, name) != 0) continue;
        *index = i;
        return calls[i] ? SN_OK : contender->variants[i].open(&operands, &calls[i]);
    }
    return bench_fail("there is no variant '%s'", name);
}

static sn_status repeat(bench_call call, int64_t count, double *seconds) {
    double start = now();
    for (int64_t i = 0; i < count; i++) BENCH_TRY(call(&operands));
    if (operands.device != SN_CPU) BENCH_TRY(sn_sync());
    *seconds = now() - start;
    return SN_OK;
}

static sn_status once(const char *variant) {
    int i = 0;
    BENCH_TRY(open_variant(variant, &i));
    if (!calls[i]) {
        puts("{\"absent\": true}");
        return SN_OK;
    }
    BENCH_TRY(bench_reset_results(&operands));
    double seconds = 0;
    uint64_t steps = sn_read_counters().steps;
    BENCH_TRY(repeat(calls[i], 1, &seconds));
    if (contender->finish) BENCH_TRY(contender->finish(&operands));
    printf("{\"seconds\": %.9f, \"steps\": %" PRIu64 ", \"partial\": %s}\n", seconds, sn_read_counters().steps - steps,
           contender->variants[i].is_partial ? "true" : "false");
    return SN_OK;
}

static sn_status time_calls(const char *variant, int64_t count) {
    int i = 0;
    BENCH_TRY(open_variant(variant, &i));
    if (!calls[i]) return bench_fail("'%s' does not apply to this case", variant);
    double seconds = 0;
    BENCH_TRY(repeat(calls[i], 1 + count / 4, &seconds));
    BENCH_TRY(repeat(calls[i], count, &seconds));
    printf("{\"seconds\": %.9f}\n", seconds);
    return SN_OK;
}

static sn_status read_window(const char *name, int64_t start, int64_t count) {
    size_t size = sn_dtype_size(operands.dtype);
    void *elements = calloc((size_t)count, size);
    if (!elements) return bench_fail("out of memory");
    sn_status status = bench_read_operand(&operands, name, start, count, elements);
    if (status == SN_OK) {
        printf("{\"bytes\": %zu}\n", (size_t)count * size);
        fwrite(elements, size, (size_t)count, stdout);
    }
    free(elements);
    return status;
}

static sn_status answer(char *line) {
    char *fields[MAX_FIELDS];
    int count = 0;
    line[strcspn(line, "\n")] = '\0';
    const char *request = strsep(&line, "\t");
    while (line && count < MAX_FIELDS) fields[count++] = strsep(&line, "\t");

    if (strcmp(request, "load") == 0 && count > 4) return load(fields, count);
    if (operands.count == 0) return bench_fail("nothing is loaded");
    if (strcmp(request, "once") == 0 && count == 1) return once(fields[0]);
    if (strcmp(request, "time") == 0 && count == 2) return time_calls(fields[0], strtoll(fields[1], NULL, 10));
    if (strcmp(request, "read") == 0 && count == 3)
        return read_window(fields[0], strtoll(fields[1], NULL, 10), strtoll(fields[2], NULL, 10));
    if (strcmp(request, "drop") != 0) return bench_fail("cannot understand the request '%s'", request);
    drop();
    puts("{}");
    return SN_OK;
}

static void reply_version(void) {
    char version[1024] = "";
    FILE *text = fmemopen(version, sizeof version - 1, "w");
    if (text) {
        contender->print_version(text, operands.device);
        fclose(text);
    }
    reply_text("version", version);
}

// A fault in a kernel leaves the process without a usable GPU.
static bool device_works(void) {
    sn_tensor probe = sn_new(operands.device, SN_F32, 1);
    bool works = sn_check(probe) == SN_OK && sn_sync() == SN_OK;
    if (!works) fprintf(stderr, "%s\n", sn_error());
    sn_free(&probe);
    return works;
}

int bench_serve(const bench_contender *served, int argc, char **argv) {
    if (argc != 4) {
        fputs("This program is a worker of the benchmark. Use ./run bench.\n", stderr);
        return 2;
    }
    contender = served;
    operands.device = strcmp(argv[2], "cuda") == 0 ? SN_CUDA : SN_CPU;
    operands.threads = (int)strtol(argv[3], NULL, 10);
    sn_set_threads(operands.threads);
    if (!device_works()) return 1;
    reply_version();

    char line[LINE_BYTES];
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        failure[0] = '\0';
        if (answer(line) == SN_OK) continue;
        reply_text("error", failure[0] ? failure : sn_error());
        if (!device_works()) return 1;
    }
    drop();
    return 0;
}
