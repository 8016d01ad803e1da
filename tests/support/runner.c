// Turns a list of tests into cmocka's: one for each target and variant that the environment asks for.
#include <fnmatch.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"
#include "support/harness.h"

enum { MESON_SKIP = 77 };

typedef struct instance {
    char name[128];
    const test_spec *spec;
    const char *target; // "cpu" for the default SIMD level, a level, or "cuda"
    int variant;
} instance;

static const instance *current;
static const char *default_simd;
static bool dry, finished;
static int completed;
static char *description;

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static uint64_t base_seed(void) {
    return strtoull(setting("SINTER_TEST_SEED", "1"), NULL, 10);
}

int64_t scaled(int64_t count) {
    int64_t result = (int64_t)((double)count * strtod(setting("SINTER_TEST_SCALE", "1"), NULL));
    return result < 1 ? 1 : result;
}

sn_device test_device(void) {
    return strcmp(current->target, "cuda") == 0 ? SN_CUDA : SN_CPU;
}

int test_variant(void) {
    return current->variant;
}

bool test_is_dry(void) {
    return dry;
}

bool test_built_with_cuda(void) {
    return TEST_HAVE_CUDA;
}

void describe_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    free(description);
    if (vasprintf(&description, format, arguments) < 0) description = NULL;
    va_end(arguments);
}

void fail_at(const char *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", site);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    fail();
    abort(); // fail() has jumped away
}

void skip_test(void) {
    finished = true;
    skip();
    abort(); // skip() has jumped away
}

const char *rerun_argument(void) {
    return getenv("SINTER_TEST_RERUN");
}

bool is_rerun(void) {
    return rerun_argument() != NULL;
}

// What the other process prints is shown only if it fails.
bool rerun_alone(const char *argument) {
    const char *words[] = {"env",
                           case_text("SINTER_TEST_ONLY=%s", current->name),
                           case_text("SINTER_TEST_RERUN=%s", argument),
                           "SINTER_TEST_SHARD=0/1",
                           case_text("/proc/%ld/exe", (long)getpid()),
                           NULL};
    FILE *output = tmpfile();
    assert_non_null(output);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ) == 0) waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);

    bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == MESON_SKIP;
    rewind(output);
    for (int c; status != 0 && !skipped && (c = fgetc(output)) != EOF;) fputc(c, stderr);
    fclose(output);
    if (status != 0 && !skipped) fail_at(SN_HERE, "the test failed in its own process, with the status %d", status);
    return !skipped;
}

bool in_own_process(void) {
    if (!is_rerun() && !rerun_alone("")) skip_test();
    return is_rerun();
}

static int set_up(void **state) {
    current = *state;
    finished = false;
    dry = test_device() != SN_CPU && sn_cuda_count() == 0;
    uint64_t seed = base_seed();
    for (const char *c = current->name; *c; c++) seed = seed * 1000003 + (unsigned char)*c;
    seed_random(seed);
    sn_set_threads(0);
    sn_set_fusion(true);
    sn_set_products(SN_PRODUCTS_AUTO);
    bool names_level = test_device() == SN_CPU && strcmp(current->target, "cpu") != 0;
    if (sn_set_cache_dir(NULL) != SN_OK) return 1;
    return sn_set_simd(names_level ? current->target : default_simd) != SN_OK;
}

static void run_instance(void **state) {
    (void)state;
    if (!dry || (current->spec->dry_run && test_built_with_cuda())) {
        current->spec->body();
        end_case();
    }
    if (dry) skip_test();
    finished = true;
    completed++;
}

static int tear_down(void **state) {
    (void)state;
    if (!finished)
        fprintf(stderr, "%s%sTo repeat: SINTER_TEST_SEED=%" PRIu64 " SINTER_TEST_ONLY=%s\n",
                description ? description : "", description ? "\n" : "", base_seed(), current->name);
    free(description);
    description = NULL;
    abandon_case();
    remove_case_folders();
    return 0;
}

static bool reaches(test_reach reach, const char *target) {
    bool is_gpu = strcmp(target, "cuda") == 0;
    if (!strstr(setting("SINTER_TEST_DEVICES", "cpu,cuda"), is_gpu ? "cuda" : "cpu")) return false;
    if (is_gpu) return reach != REACH_HOST;
    if (strcmp(target, "cpu") == 0) return reach != REACH_TARGETS;
    return reach == REACH_TARGETS && sn_set_simd(target) == SN_OK;
}

// Writes this shard's instances, and returns how many.
static size_t list_instances(const test_spec *specs, size_t count, const char *const *targets, instance *instances) {
    char *slash;
    size_t shard = strtoul(setting("SINTER_TEST_SHARD", "0/1"), &slash, 10);
    size_t shards = *slash == '/' ? strtoul(slash + 1, NULL, 10) : 1;
    size_t seen = 0, kept = 0;
    for (; *targets; targets++) {
        for (const test_spec *spec = specs; spec < specs + count; spec++) {
            if (!reaches(spec->reach, *targets)) continue;
            for (int variant = 0; variant < spec->variants; variant++) {
                instance *next = &instances[kept];
                *next = (instance){.spec = spec, .target = *targets, .variant = variant};
                snprintf(next->name, sizeof next->name, "%s/%s/%d", spec->name, *targets, variant);
                if (fnmatch(setting("SINTER_TEST_ONLY", "*"), next->name, 0) != 0) continue;
                if (shards <= 1 || seen++ % shards == shard) kept++;
            }
        }
    }
    return kept;
}

int run_specs(const test_spec *specs, size_t count) {
    static const char *const targets[] = {"cpu", "avx512", "avx2", "portable", "cuda", NULL};
    size_t capacity = 1;
    for (size_t i = 0; i < count; i++) capacity += COUNT_OF(targets) * (size_t)specs[i].variants;
    instance *instances = calloc(capacity, sizeof *instances);
    struct CMUnitTest *tests = calloc(capacity, sizeof *tests);
    if (!instances || !tests) abort();

    default_simd = sn_simd();
    size_t kept = list_instances(specs, count, targets, instances);
    for (size_t i = 0; i < kept; i++)
        tests[i] = (struct CMUnitTest){instances[i].name, run_instance, set_up, tear_down, &instances[i]};
    setvbuf(stdout, NULL, _IOLBF, 0);
    int failures = _cmocka_run_group_tests("sinter", tests, kept, NULL, NULL);
    free(tests);
    free(instances);
    return failures ? 1 : completed ? 0 : MESON_SKIP;
}
