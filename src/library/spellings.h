// The library's functions as formulas call them.
#ifndef SN_LIBRARY_SPELLINGS_H
#define SN_LIBRARY_SPELLINGS_H

#include "expr/formula/function.h"

// Up to one with no name.
extern const sn_function sn_library_spellings[];

#endif
