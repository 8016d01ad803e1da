// Loading a shared library at run time into a table of function pointers.
#ifndef SN_CUDA_SYMBOLS_H
#define SN_CUDA_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>

#include <sinter/status.h>

// For an X-macro list of functions: a member of the table, and its name. The toolkit's headers rename many functions
// (cuMemAlloc is cuMemAlloc_v2), and both macros follow the renaming.
#define SN_SYMBOL_MEMBER(function) __typeof__(function) *(function);
#define SN_SYMBOL_NAME(function) SN_TEXT_(function),

// Fills `table`, a struct of one pointer for each of `names`, which end with NULL. On failure it writes the cause to
// `problem`. The library stays loaded for good.
enum { SN_PROBLEM_BYTES = 512 };
bool sn_load_symbols(const char *soname, const char *const *names, void *table, char problem[SN_PROBLEM_BYTES]);

// The major version of the toolkit that the build saw, as it stands in sonames.
#define SN_TOOLKIT_MAJOR (CUDA_VERSION / 1000)

#endif
