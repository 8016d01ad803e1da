#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/pool.h"
#include "io/decimal.h"
#include "tensor/storage.h"

typedef struct job {
    const char *path;
    sn_writer *write;
    const void *context;
} job;

static sn_status fail(const job *j, const char *action) {
    return sn_fail(SN_ERR_IO, NULL, "%s: cannot %s: %s", j->path, action, strerror(errno));
}

static sn_status write_and_close(const job *j, FILE *file, bool to_disk) {
    sn_status status = j->write(file, j->context);
    if (status != SN_OK)
        status = sn_fail_at(status, j->path);
    else if (ferror(file) || fflush(file) != 0 || (to_disk && fsync(fileno(file)) != 0))
        status = fail(j, "write");
    if (fclose(file) != 0 && status == SN_OK) status = fail(j, "write");
    return status;
}

// Creates a file in the target's folder. Unlike mkstemp, fopen gives it the permissions that the umask asks for.
static FILE *create_beside(const char *target, char *name, size_t capacity) {
    static atomic_uint serial;
    const char *slash = strrchr(target, '/');
    int folder = slash ? (int)(slash + 1 - target) : 0;
    FILE *file;
    do {
        snprintf(name, capacity, "%.*s.sinter-%ld-%u", folder, target, (long)getpid(), atomic_fetch_add(&serial, 1));
        file = fopen(name, "wbxe");
    } while (!file && errno == EEXIST);
    return file;
}

// Only root may give a file away, but anyone may choose among their own groups.
static void inherit_access(int file, const struct stat *old) {
    bool same_group = fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
    // Another group gets no more than everyone had.
    mode_t allowed = same_group ? ACCESSPERMS : S_IRWXU | (old->st_mode & S_IRWXO) << 3 | S_IRWXO;
    fchmod(file, old->st_mode & allowed);
}

// `old` describes the target, or is NULL if there is none yet.
static sn_status replace(const job *j, const char *target, const struct stat *old) {
    // Renaming would get around the protection.
    if (old && access(target, W_OK) != 0) return fail(j, "write");
    char name[PATH_MAX + 64];
    FILE *file = create_beside(target, name, sizeof name);
    if (!file) return fail(j, "create a file in its folder");
    if (old) inherit_access(fileno(file), old);

    // If the new name reached the disk before the contents, a power cut would lose the old file.
    sn_status status = write_and_close(j, file, old != NULL);
    if (status == SN_OK && rename(name, target) != 0) status = fail(j, "put the new file in place");
    if (status != SN_OK) unlink(name);
    return status;
}

// Whoever holds such a file open would not see a replacement.
static bool names_descriptor(const char *path) {
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return false;
}

// Opening these by name would empty the file that they are redirected to.
static FILE *standard_stream(const char *path) {
    return strcmp(path, "/dev/stdout") == 0 ? stdout : strcmp(path, "/dev/stderr") == 0 ? stderr : NULL;
}

static sn_status write_after(const job *j, FILE *stream) {
    int copy = fflush(stream) == 0 ? fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) return fail(j, "write");
    FILE *file = fdopen(copy, "wb");
    if (file) return write_and_close(j, file, false);
    sn_status status = fail(j, "write");
    close(copy);
    return status;
}

sn_status sn_output_check(const char *path, const sn_tensor *tensor, const char *what) {
    if (!path || !*path) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the path is empty", what);
    return sn_tensor_check_memory(tensor, what, path);
}

sn_status sn_output_write(const char *path, sn_writer *write, const void *context) {
    job j = {path, write, context};
    FILE *stream = standard_stream(path);
    if (stream) return write_after(&j, stream);
    struct stat old;
    if (lstat(path, &old) != 0) return errno == ENOENT ? replace(&j, path, NULL) : fail(&j, "write");

    if (!names_descriptor(path) && stat(path, &old) == 0 && S_ISREG(old.st_mode)) {
        char target[PATH_MAX];
        return realpath(path, target) ? replace(&j, target, &old) : fail(&j, "write");
    }
    FILE *file = fopen(path, "wbe");
    return file ? write_and_close(&j, file, false) : fail(&j, "write");
}

void sn_output_elements(FILE *file, const sn_tensor *tensor) {
    enum { WORTH_RESERVING = 1 << 20 };
    size_t bytes = sn_tensor_bytes(tensor);
    // ext4 fills blocks that it has reserved faster. Where that fails, the write finds out whether it matters.
    if (bytes >= WORTH_RESERVING) fallocate(fileno(file), FALLOC_FL_KEEP_SIZE, ftello(file), (off_t)bytes);
    if (bytes > 0) fwrite(tensor->data, 1, bytes, file);
}

// A part takes a Zen 4 core about 0.2 ms, and its text stays in the second-level cache.
enum { PART_ITEMS = 1 << 13, MOST_PARTS = 16 };

// The parts that threads format at one time.
typedef struct batch {
    sn_formatter *format;
    const void *context;
    int64_t first, count; // its first item, and all that there are
    char *starts[MOST_PARTS], *ends[MOST_PARTS];
} batch;

static void format_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    batch *b = context;
    int64_t first = sn_least(b->first + part * PART_ITEMS, b->count), end = sn_least(first + PART_ITEMS, b->count);
    b->ends[part] = first < end ? b->format(b->starts[part], first, end, b->context) : b->starts[part];
}

sn_status sn_output_text(FILE *file, int64_t count, size_t item_bytes, sn_formatter *format, const void *context) {
    int64_t parts = sn_least(sn_least(sn_threads(), MOST_PARTS), count / PART_ITEMS + 1);
    size_t part_bytes = (size_t)sn_least(count, PART_ITEMS) * item_bytes + SN_FORMAT_SLACK;
    char *buffer = malloc((size_t)parts * part_bytes);
    if (!buffer) return sn_fail_memory();
    sn_decimal_prepare();
    batch b = {.format = format, .context = context, .count = count};
    for (int64_t part = 0; part < parts; part++) b.starts[part] = buffer + (size_t)part * part_bytes;
    for (; b.first < count && !ferror(file); b.first += parts * PART_ITEMS) {
        sn_cpu_parallel((int)parts, parts, format_part, &b);
        for (int64_t part = 0; part < parts; part++)
            fwrite(b.starts[part], 1, (size_t)(b.ends[part] - b.starts[part]), file);
    }
    free(buffer);
    return SN_OK;
}
