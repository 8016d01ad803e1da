#include "cuda/symbols.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool sn_load_symbols(const char *soname, const char *const *names, void *table, char problem[SN_PROBLEM_BYTES]) {
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        snprintf(problem, SN_PROBLEM_BYTES, "%s", dlerror());
        return false;
    }
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(library, names[i]);
        if (!address) {
            snprintf(problem, SN_PROBLEM_BYTES, "%s is too old: it lacks %s", soname, names[i]);
            return false;
        }
        memcpy((char *)table + i * sizeof address, (const void *)&address, sizeof address);
    }
    return true;
}
