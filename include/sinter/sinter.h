// Sinter: lazy array expressions for C, fused into CUDA kernels or SIMD loops.
#ifndef SINTER_SINTER_H
#define SINTER_SINTER_H

#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/dlpack.h>
#include <sinter/expr.h>
#include <sinter/files.h>
#include <sinter/formula.h>
#include <sinter/image.h>
#include <sinter/index.h>
#include <sinter/packed.h>
#include <sinter/plain.h>
#include <sinter/plan.h>
#include <sinter/reduce.h>
#include <sinter/rows.h>
#include <sinter/run.h>
#include <sinter/runtime.h>
#include <sinter/sparse.h>
#include <sinter/storage.h>
#include <sinter/tensor.h>
#include <sinter/user_op.h>
#include <sinter/view.h>

#endif
