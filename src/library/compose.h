// For functions that compose expressions on their caller's behalf.
#ifndef SN_LIBRARY_COMPOSE_H
#define SN_LIBRARY_COMPOSE_H

#include <sinter/reduce.h>

#include "base/error.h"
#include "expr/build.h"

// From here on the public macros record the variable `site`, so that messages point into the caller's program.
#undef SN_HERE
#define SN_HERE site

// refuse(status, format, ...) is an expression that carries this error.
#define refuse(status, ...) sn_expr_failed(sn_fail(status, site, __VA_ARGS__))

#endif
