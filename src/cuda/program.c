#include "cuda/program.h"

#include <stdlib.h>

#include "cuda/fault.h"
#include "cuda/generate/generate.h"
#include "cuda/queue.h"

// The CPU engine has its own struct sn_program, so this one goes by another name.
typedef struct cuda_program {
    sn_device device;
    sn_launch launch;
    sn_arguments arguments;
    bool checks_indices;
    sn_link_bytes link_bytes;
} cuda_program;

static sn_launch launch_of(const sn_strategy *strategy) {
    int64_t lines = (strategy->blocks - 1) / INT32_MAX + 1;
    return (sn_launch){
        .blocks = {(unsigned)((strategy->blocks - 1) / lines + 1), (unsigned)lines},
        .threads = (unsigned)strategy->threads,
        .cluster = strategy->link == SN_LINK_CLUSTER ? (unsigned)strategy->parts : 0,
        .cooperative = strategy->link == SN_LINK_GRID,
        .overlaps = true,
    };
}

sn_status sn_cuda_prepare(const sn_kernel *kernel, sn_device device, sn_program **program) {
    *program = NULL;
    cuda_program *made = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    sn_strategy strategy;
    sn_strategy_choose(&strategy, kernel, sn_gpu_traits_of(device));
    sn_generated generated = {0};
    sn_status status = sn_generate(&generated, kernel, &strategy);
    *made = (cuda_program){
        .device = device,
        .launch = launch_of(&strategy),
        .arguments = generated.arguments,
        .checks_indices = generated.checks_indices,
        .link_bytes = sn_strategy_link_bytes(&strategy, kernel),
    };
    generated.arguments = (sn_arguments){0};
    if (status == SN_OK) status = sn_module_acquire(&generated.source, device, false, &made->launch.module);
    if (status == SN_OK)
        status = sn_module_function(made->launch.module, generated.name.chars, 0, &made->launch.function);
    sn_generated_free(&generated);
    if (status == SN_OK)
        *program = (sn_program *)made;
    else
        sn_cuda_discard((sn_program *)made);
    return status;
}

void sn_cuda_discard(sn_program *program) {
    cuda_program *ours = (cuda_program *)program;
    if (!ours) return;
    sn_module_release(ours->launch.module);
    sn_arguments_free(&ours->arguments);
    free(ours);
}

static sn_status launch(cuda_program *program, sn_queue *queue, void *const *buffers, const sn_value *params) {
    const sn_link_bytes *bytes = &program->link_bytes;
    CUdeviceptr fault = 0, counters = 0, partials = 0, letters = 0;
    if (program->checks_indices) SN_TRY(sn_fault_address(&fault));
    if (bytes->counters) SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_COUNTERS, bytes->counters, &counters));
    if (bytes->partials) SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_KERNEL, bytes->partials, &partials));
    if (bytes->letters) SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_LETTERS, bytes->letters, &letters));
    sn_arguments_fill(&program->arguments, buffers, params, (uint64_t[]){fault, counters, partials, letters});
    return sn_queue_launch(queue, &program->launch, (void *[]){program->arguments.image.chars});
}

sn_status sn_cuda_run(sn_program *program, void *const *buffers, const sn_value *params) {
    cuda_program *ours = (cuda_program *)program;
    sn_scope scope;
    SN_TRY(sn_queue_enter(ours->device, &scope));
    sn_status status = launch(ours, scope.queue, buffers, params);
    if (ours->link_bytes.counters) sn_queue_return(scope.queue, SN_WORKSPACE_COUNTERS);
    if (ours->link_bytes.partials) sn_queue_return(scope.queue, SN_WORKSPACE_KERNEL);
    if (ours->link_bytes.letters) sn_queue_return(scope.queue, SN_WORKSPACE_LETTERS);
    sn_queue_leave(&scope);
    return status;
}

sn_status sn_cuda_describe(const sn_kernel *kernel, sn_device device, FILE *phrase, FILE *source) {
    sn_strategy strategy;
    sn_strategy_choose(&strategy, kernel, sn_gpu_traits_of(device));
    sn_strategy_print(&strategy, kernel, phrase);
    if (!source) return SN_OK;
    sn_generated generated = {0};
    sn_status status = sn_generate(&generated, kernel, &strategy);
    if (status == SN_OK) fputs(generated.source.chars, source);
    sn_generated_free(&generated);
    return status;
}
