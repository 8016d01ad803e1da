// sinter eval: prints a formula's results, or writes them to files.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fail.h"
#include "job.h"
#include "progress.h"

typedef struct path {
    char text[PATH_MAX];
} path;

typedef struct format {
    const char *extension;
    sn_status (*save)(const char *path, sn_tensor tensor);
} format;

static sn_status save_kaldi(const char *file, sn_tensor tensor) {
    return sn_save_kaldi(file, tensor, SN_KALDI_BINARY);
}

static format format_of(sn_tensor x) {
    if (x.layout == SN_DENSE) return (format){"npy", sn_save_npy};
    return is_sparse(x) ? (format){"mtx", sn_save_mtx} : (format){"kaldi", save_kaldi};
}

static path result_path(const job *j, const operand *result) {
    path p;
    const char *slash = j->out[strlen(j->out) - 1] == '/' ? "" : "/";
    const char *extension = format_of(result->tensor).extension;
    if (snprintf(p.text, sizeof p.text, "%s%s%s.%s", j->out, slash, result->name, extension) >= (int)sizeof p.text)
        fail(EXIT_USAGE, "--out: the path is too long");
    return p;
}

// Creates the directories that lead to a file.
static void make_parents(path file) {
    for (char *slash = strchr(file.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(file.text, ACCESSPERMS) != 0 && errno != EEXIST)
            fail(EXIT_FAILURE, "cannot create the directory %s: %s", file.text, strerror(errno));
        *slash = '/';
    }
}

// Compares the files themselves, so that no link or other spelling gets past.
static void refuse_to_replace_input(const job *j, const char *output) {
    struct stat written, read;
    if (stat(output, &written) != 0) return;
    for (size_t i = 0; i < j->count; i++) {
        const operand *o = &j->operands[i];
        if (o->kind == OPERAND_FILE && stat(o->path, &read) == 0 && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino)
            fail(EXIT_FAILURE, "%s is the input for %s, and inputs are never rewritten: choose another --out", output,
                 o->name);
    }
}

static void deliver(const job *j, const operand *result) {
    path file = {""};
    if (j->out) {
        progress_show("writing the results");
        file = result_path(j, result);
        require(format_of(result->tensor).save(file.text, result->tensor));
    }
    progress_stop();
    printf("%s: ", result->name);
    print_type(stdout, result->tensor);
    printf(" on %s%s%s\n", job_device_name(j), j->out ? ", written to " : "", file.text);
    if (!j->out) require(sn_tensor_print(stdout, result->tensor, NULL));
}

void command_eval(job *j) {
    for (size_t i = 0; j->out && i < j->result_count; i++) {
        path file = result_path(j, job_result(j, i));
        make_parents(file);
        refuse_to_replace_input(j, file.text);
    }
    job_realize(j);
    progress_show("computing");
    require(job_run(j));
    require(sn_sync());
    for (size_t i = 0; i < j->result_count; i++) deliver(j, job_result(j, i));
}
