// An entry is one file, named by its key's hash: a header, the whole key, then the value.
#include "cuda/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/hash.h"

// The hash's first digit puts an entry in one of 16 subfolders, each bounded by itself, so that a write looks at few
// files.
enum { SHARDS = 16, SHARD_BYTES = 16 << 20, NAME_BYTES = 64, HASH_DIGITS = 16 };

static const char suffix[] = ".kernel";
static const char magic[8] = "sinter1";

typedef struct header {
    char magic[8];
    uint64_t key_bytes, value_bytes, checksum;
} header;

static char chosen_folder[PATH_MAX];
static bool folder_is_chosen;

sn_status sn_set_cache_dir(const char *path) {
    if (path && strlen(path) >= PATH_MAX)
        return sn_fail(SN_ERR_LIMIT, NULL, "the cache directory's name is longer than %d bytes", PATH_MAX - 1);
    folder_is_chosen = path;
    if (path) snprintf(chosen_folder, sizeof chosen_folder, "%s", path);
    return SN_OK;
}

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static bool find_folder(char path[PATH_MAX]) {
    const char *chosen = folder_is_chosen ? chosen_folder : setting("SINTER_CACHE_DIR");
    const char *xdg = setting("XDG_CACHE_HOME"), *home = setting("HOME");
    int length = PATH_MAX;
    if (chosen)
        length = snprintf(path, PATH_MAX, "%s", chosen);
    else if (xdg && xdg[0] == '/')
        length = snprintf(path, PATH_MAX, "%s/sinter", xdg);
    else if (home)
        length = snprintf(path, PATH_MAX, "%s/.cache/sinter", home);
    return length > 0 && length < PATH_MAX;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

// An entry is code that will run, so one that another user could have written is not trusted.
static bool is_private(int file, struct stat *facts) {
    return fstat(file, facts) == 0 && facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

// The subfolder for a key, or -1. Also gives the entry's name.
static int open_shard(const sn_text *key, bool create, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, "%016" PRIx64 "%s", sn_hash_bytes(0, key->chars, key->length), suffix);
    char folder[PATH_MAX], path[PATH_MAX + 2];
    if (!find_folder(folder)) return -1;
    snprintf(path, sizeof path, "%s/%c", folder, name[0]);
    if (create) make_folders(path);
    int shard = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat facts;
    if (shard < 0 || is_private(shard, &facts)) return shard;
    close(shard);
    return -1;
}

static header header_of(const sn_text *key, const char *value, size_t value_bytes) {
    header head = {.key_bytes = key->length, .value_bytes = value_bytes};
    memcpy(head.magic, magic, sizeof magic);
    head.checksum = sn_hash_bytes(sn_hash_bytes(0, key->chars, key->length), value, value_bytes);
    return head;
}

static bool read_entry(int file, const sn_text *key, sn_text *value) {
    struct stat facts;
    if (!is_private(file, &facts) || !S_ISREG(facts.st_mode) || facts.st_size > SHARD_BYTES) return false;
    size_t bytes = (size_t)facts.st_size, start = sizeof(header) + key->length;
    char *entry = bytes > start ? malloc(bytes) : NULL;
    bool whole = entry && read(file, entry, bytes) == (ssize_t)bytes;
    if (whole) {
        header expected = header_of(key, entry + start, bytes - start);
        whole = memcmp(entry, &expected, sizeof expected) == 0 &&
                memcmp(entry + sizeof expected, key->chars, key->length) == 0;
    }
    if (whole) sn_text_add_bytes(value, entry + start, bytes - start);
    free(entry);
    return whole && !value->failed;
}

// The entries used longest ago go first. The hour is near enough, and spares most reads a write.
static void mark_used(int file) {
    struct stat facts;
    if (fstat(file, &facts) == 0 && facts.st_mtime < time(NULL) - 3600) futimens(file, NULL);
}

bool sn_disk_cache_read(const sn_text *key, sn_text *value) {
    char name[NAME_BYTES];
    int shard = open_shard(key, false, name);
    if (shard < 0) return false;
    int file = openat(shard, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(shard);
    if (file < 0) return false;
    bool found = read_entry(file, key, value);
    if (found) mark_used(file);
    close(file);
    return found;
}

// An entry, or what a writer that died left behind. Nothing else in the folder is ever removed.
static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == HASH_DIGITS && strncmp(name + HASH_DIGITS, suffix, strlen(suffix)) == 0;
}

// Removes the oldest entry if they take more than `limit` bytes together.
static bool remove_oldest(DIR *folder, off_t limit) {
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = 0;
    off_t total = 0;
    rewinddir(folder);
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat facts;
        if (!is_ours(entry->d_name) || fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        total += facts.st_size;
        if (oldest[0] && facts.st_mtime >= oldest_time) continue;
        snprintf(oldest, sizeof oldest, "%s", entry->d_name);
        oldest_time = facts.st_mtime;
    }
    return total > limit && unlinkat(dirfd(folder), oldest, 0) == 0;
}

static bool write_all(int file, const void *data, size_t bytes) {
    return write(file, data, bytes) == (ssize_t)bytes;
}

// Readers see the old entry or the new one, never a part.
static void publish(int shard, const char *name, const sn_text *key, const sn_text *value) {
    char draft[2 * NAME_BYTES];
    // A container gives each run the same thread ids, so the time tells this draft from one that a killed run left.
    snprintf(draft, sizeof draft, "%s.%ld.%lld", name, (long)gettid(), (long long)time(NULL));
    int file = openat(shard, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    header head = header_of(key, value->chars, value->length);
    bool written = write_all(file, &head, sizeof head) && write_all(file, key->chars, key->length) &&
                   write_all(file, value->chars, value->length);
    if (close(file) != 0 || !written || renameat(shard, draft, shard, name) != 0) unlinkat(shard, draft, 0);
}

void sn_disk_cache_write(const sn_text *key, const sn_text *value) {
    size_t bytes = sizeof(header) + key->length + value->length;
    char name[NAME_BYTES];
    int shard = bytes <= SHARD_BYTES ? open_shard(key, true, name) : -1;
    if (shard < 0) return;
    DIR *folder = fdopendir(shard);
    if (!folder) {
        close(shard);
        return;
    }
    while (remove_oldest(folder, SHARD_BYTES - (off_t)bytes)) continue;
    publish(shard, name, key, value);
    closedir(folder);
}

void sn_disk_cache_print_info(FILE *out) {
    char folder[PATH_MAX];
    if (find_folder(folder))
        fprintf(out, "kernel cache: %s, at most %d MiB\n", folder, SHARDS * (SHARD_BYTES >> 20));
    else
        fputs("kernel cache: in memory only; set SINTER_CACHE_DIR to keep it\n", out);
}
