// sinter-scaling cpu|cuda [PART...]
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scaling.h"

static const struct {
    const char *name;
    void (*report)(sn_device device);
} parts[] = {
    {"planning", report_planning},
    {"refusals", report_refusals},
    {"calls", report_memory_over_calls},
    {"shapes", report_memory_over_shapes},
};
enum { PART_COUNT = sizeof parts / sizeof *parts };

double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void must(sn_status status) {
    if (status == SN_OK) return;
    fprintf(stderr, "sinter-scaling: %s\n", sn_error());
    exit(1);
}

void *must_allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (memory) return memory;
    fputs("sinter-scaling: out of memory\n", stderr);
    exit(1);
}

static int find_part(const char *name) {
    for (int part = 0; part < PART_COUNT; part++)
        if (strcmp(parts[part].name, name) == 0) return part;
    return -1;
}

int main(int argc, char **argv) {
    bool understood = argc > 1 && (strcmp(argv[1], "cpu") == 0 || strcmp(argv[1], "cuda") == 0);
    for (int i = 2; i < argc; i++) understood &= find_part(argv[i]) >= 0;
    if (!understood) {
        fputs("Usage: sinter-scaling cpu|cuda [planning] [refusals] [calls] [shapes]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 0; i < (argc > 2 ? argc - 2 : PART_COUNT); i++) {
        if (i) putchar('\n');
        parts[argc > 2 ? find_part(argv[i + 2]) : i].report(strcmp(argv[1], "cpu") == 0 ? SN_CPU : SN_CUDA);
        must(sn_cleanup());
    }
    return 0;
}
