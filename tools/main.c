// The sinter tool: reads the command line and hands a job to one command.
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"
#include "job.h"

enum { OPTION_HELP = 'h', OPTION_DEVICE = 'D', OPTION_OUT = 'O', OPTION_JSON = 'J', OPTION_SOURCE = 'S' };

typedef struct command {
    const char *name, *usage, *summary, *details;
    void (*run)(job *j); // NULL if it takes no formula
    char options[4];     // those that it takes beside --help
    bool computes;
} command;

static const char operand_help[] =
    "  --device DEV  cpu or cuda; by default the GPU where there is one\n"
    "\n"
    "FORMULA is statements in NumPy's syntax, separated by ';'. Its results are the assigned\n"
    "names that are operands, or that no later statement reads. An OPERAND is one of:\n"
    "  A=FILE        a NumPy, Matrix Market or Kaldi file, which is never rewritten\n"
    "  A=dense:FILE  the same, with a sparse or packed matrix made dense\n"
    "  A=f32[64,32]  random values with a fixed seed: f16, bf16, f32, f64, i32, i64, u8 or bool\n"
    "  lr=0.01       a number\n"
    "\n"
    "Example:\n"
    "  sinter %s 'd = tanh(A @ B + c)' 'A=f32[64,32]' 'B=f32[32,16]' 'c=f32[16]'\n";

static const command commands[] = {
    {
        .name = "eval",
        .usage = "FORMULA OPERAND... [--device cpu|cuda] [--out DIR]",
        .summary = "Compute a formula and print or save its results",
        .details = "  --out DIR     write each result to DIR/NAME.npy instead of printing it;\n"
                   "                a sparse one to NAME.mtx, and a packed one to NAME.kaldi\n",
        .run = command_eval,
        .options = {OPTION_DEVICE, OPTION_OUT},
        .computes = true,
    },
    {
        .name = "explain",
        .usage = "FORMULA OPERAND... [--device cpu|cuda] [--json] [--source]",
        .summary = "Print a formula's plan; needs no GPU",
        .details = "  --json        print it as JSON\n"
                   "  --source      add the generated CUDA\n",
        .run = command_explain,
        .options = {OPTION_DEVICE, OPTION_JSON, OPTION_SOURCE},
    },
    {
        .name = "bench",
        .usage = "FORMULA OPERAND... [--device cpu|cuda] [--json]",
        .summary = "Compare fused and unfused results, then time both",
        .details = "  --json        print the figures as JSON\n",
        .run = command_bench,
        .options = {OPTION_DEVICE, OPTION_JSON},
        .computes = true,
    },
    {.name = "info", .usage = "", .summary = "Print the devices, BLAS libraries, SIMD level and kernel cache"},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_help(FILE *out) {
    fputs("Usage: sinter COMMAND [ARGUMENT...]\n\nRuns, explains and times array formulas.\n\nCommands:\n", out);
    for (int i = 0; i < COMMAND_COUNT; i++) fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'sinter COMMAND --help' describes a command, and 'sinter --version' prints the version.\n", out);
}

static void print_command_help(const command *c) {
    printf("Usage: sinter %s%s%s\n\n%s.\n", c->name, *c->usage ? " " : "", c->usage, c->summary);
    if (!c->run) return;
    printf("\nOptions:\n%s", c->details);
    printf(operand_help, c->name);
}

static const command *find_command(const char *name) {
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(commands[i].name, name) == 0) return &commands[i];
    fail(EXIT_USAGE, "unknown command '%s'; see 'sinter --help'", name);
}

static sn_device choose_device(const command *c, const char *name) {
    if (!name) return sn_cuda_count() > 0 ? SN_CUDA : SN_CPU;
    if (strcmp(name, "cpu") == 0) return SN_CPU;
    if (strcmp(name, "cuda") != 0) fail(EXIT_USAGE, "--device takes cpu or cuda, not '%s'", name);
    if (c->computes && sn_cuda_count() == 0)
        fail(EXIT_FAILURE, "--device cuda: there is no usable GPU; 'sinter info' says why");
    return SN_CUDA;
}

// Returns false if help was asked for. The other arguments are then left from optind on.
static bool read_options(const command *c, int argc, char **argv, job *j, const char **device) {
    static const struct option options[] = {
        {"help", no_argument, NULL, OPTION_HELP},     {"device", required_argument, NULL, OPTION_DEVICE},
        {"out", required_argument, NULL, OPTION_OUT}, {"json", no_argument, NULL, OPTION_JSON},
        {"source", no_argument, NULL, OPTION_SOURCE}, {0},
    };
    int index = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        if (option == OPTION_HELP) return false;
        if (option == ':' || (option == OPTION_OUT && !*optarg))
            fail(EXIT_USAGE, "%s needs a value", option == ':' ? argv[optind - 1] : "--out");
        if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
            fail(EXIT_USAGE, "unknown option '-%c'; see 'sinter %s --help'", optopt, c->name);
        if (option == '?') fail(EXIT_USAGE, "unknown option '%s'; see 'sinter %s --help'", argv[optind - 1], c->name);
        if (!strchr(c->options, option))
            fail(EXIT_USAGE, "%s takes no --%s; see 'sinter %s --help'", c->name, options[index].name, c->name);
        if (option == OPTION_DEVICE) *device = optarg;
        if (option == OPTION_OUT) j->out = optarg;
        j->json |= option == OPTION_JSON;
        j->source |= option == OPTION_SOURCE;
    }
    return true;
}

// argv starts at the command's name.
static void run_command(const command *c, int argc, char **argv) {
    job j = {0};
    const char *device = NULL;
    if (!read_options(c, argc, argv, &j, &device)) {
        print_command_help(c);
    } else if (!c->run) {
        if (optind < argc) fail(EXIT_USAGE, "%s takes no arguments", c->name);
        sn_print_info(stdout);
    } else {
        if (optind == argc) fail(EXIT_USAGE, "%s needs a formula; see 'sinter %s --help'", c->name, c->name);
        j.device = choose_device(c, device);
        job_open(&j, argv[optind], argv + optind + 1, (size_t)(argc - optind - 1));
        c->run(&j);
        job_close(&j);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        puts("sinter " SINTER_VERSION);
    else
        run_command(find_command(argv[1]), argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}
