// Stands for libraries_cuda.c in a build without CUDA, where a worker for the GPU fails before it comes here.
#include "libraries.h"

const bench_libraries bench_cuda_libraries = {0};

sn_status bench_record_launch(bench_call call, const bench_case *operands, bool *is_recorded) {
    (void)call, (void)operands;
    *is_recorded = false;
    return SN_OK;
}

sn_status bench_repeat_launch(bool is_dependent) {
    (void)is_dependent;
    return bench_fail("this build has no CUDA");
}
