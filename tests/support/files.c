#include "support/files.h"

#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/harness.h"

enum { OPEN_FOLDERS = 8 };

static char root[64];
static size_t counted;

const char *case_folder(void) {
    if (!root[0]) {
        snprintf(root, sizeof root, "/tmp/sinter-test-XXXXXX");
        assert_non_null(mkdtemp(root));
        // A test may enter its folders as another user.
        assert_int_equal(chmod(root, S_IRWXU | S_IXGRP | S_IXOTH), 0);
    }
    char *folder = mkdtemp((char *)case_text("%s/XXXXXX", root));
    assert_non_null(folder);
    return folder;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void remove_case_folders(void) {
    if (root[0]) nftw(root, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    root[0] = '\0';
}

static int count_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)path, (void)facts, (void)place;
    counted += kind != FTW_D;
    return 0;
}

size_t count_files(const char *folder) {
    counted = 0;
    assert_int_equal(nftw(folder, count_one, OPEN_FOLDERS, FTW_PHYS), 0);
    return counted;
}

size_t count_matches(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}
