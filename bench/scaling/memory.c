// What the process holds as calls go on, and as shapes keep changing.
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "scaling.h"

enum { CALLS_A_ROUND = 10, CALLS = 10000000, SHAPES = 100000, WIDTHS = 250, HEIGHTS = SHAPES / WIDTHS };

// On a GPU, shorter rows each have kernels of their own, and compiling those would take most of the time.
enum { LEAST_SIDE = 130 };

static double mebibytes(size_t bytes) {
    return (double)bytes / (1 << 20);
}

static size_t resident_bytes(void) {
    char line[128] = "", *second;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) return 0;
    size_t pages = fgets(line, sizeof line, file) && strtoul(line, &second, 10) ? strtoul(second, NULL, 10) : 0;
    fclose(file);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

static void print_heading(const char *counted) {
    printf("| After %s | Resident, MiB | Heap in use, MiB | `sn_held_bytes`, MiB |\n|--:|--:|--:|--:|\n", counted);
}

// At a tenth of the way, halfway and at the end.
static void print_row_if_due(sn_device device, int done, int total) {
    if (done != total / 10 && done != total / 2 && done != total) return;
    must(sn_sync());
    struct mallinfo2 heap = mallinfo2();
    printf("| %d | %.1f | %.2f | %.2f |\n", done, mebibytes(resident_bytes()), mebibytes(heap.uordblks + heap.hblkhd),
           mebibytes(sn_held_bytes(device)));
}

void report_memory_over_calls(sn_device device) {
    puts("Memory over calls on 16x16 matrices, with numbers that change: macros, a formula, a prepared plan, a kept "
         "expression, a refused statement, and making and freeing a tensor.\n");
    print_heading("calls");
    sn_tensor x = sn_ones(device, SN_F32, 16, 16), y = sn_new_like(x);
    sn_plan *plan;
    must(sn_prepare_formula(&plan, "y = tanh(y * rate)", y, sn_as("rate", 0.5)));
    for (int calls = CALLS_A_ROUND; calls <= CALLS; calls += CALLS_A_ROUND) {
        double rate = 1.0 / calls;
        sn_tensor fresh = sn_empty_like(x);
        sn_expr kept = sn_keep(sn_mul(x, rate));
        must(sn_assign(fresh, sn_add(kept, y)));
        must(sn_formula("y = y.T * rate + fresh", y, rate, fresh));
        must(sn_plan_run(plan, rate));
        must(sn_sub_assign(y, sn_mean(y, 0)));
        if (sn_assign(y, sn_select(x, 0, 16)) == SN_OK) abort();
        must(sn_assign(sn_select(y, 0, calls % 16), rate));
        must(sn_release(kept));
        must(sn_free(&fresh));
        print_row_if_due(device, calls, CALLS);
    }
    sn_plan_free(plan);
    must(sn_free_all(&x, &y));
}

void report_memory_over_shapes(sn_device device) {
    printf("Memory over matrices of every shape from %dx%d to %dx%d, in a scattered order. Each is made, used in a "
           "statement with a temporary and a reduction, and freed. The thread's pool of expression nodes is filled "
           "first.\n\n",
           LEAST_SIDE, LEAST_SIDE, LEAST_SIDE + HEIGHTS - 1, LEAST_SIDE + WIDTHS - 1);
    print_heading("shapes");
    sn_tensor any = sn_placeholder(device, SN_F32, 1, 1);
    for (int node = 0; node < 100000; node++) (void)sn_lazy(any);
    for (int done = 1; done <= SHAPES; done++) {
        const int64_t prime = 7919, shape = done * prime % SHAPES;
        sn_tensor x = sn_new(device, SN_F32, LEAST_SIDE + shape / WIDTHS, LEAST_SIDE + shape % WIDTHS);
        must(sn_formula("x = x[::-1] - sum(x, axis=1, keepdims=True)", x));
        must(sn_free(&x));
        print_row_if_due(device, done, SHAPES);
    }
}
