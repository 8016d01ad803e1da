// Folders for a test's files.
#ifndef TESTS_SUPPORT_FILES_H
#define TESTS_SUPPORT_FILES_H

#include <stddef.h>

// A new, empty folder. The runner removes it, with all that is in it, when the test ends.
const char *case_folder(void);
void remove_case_folders(void);

// How many files are in a folder, at any depth.
size_t count_files(const char *folder);

// How many paths match a shell pattern.
size_t count_matches(const char *pattern);

#endif
