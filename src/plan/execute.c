#include "plan/execute.h"

#include <math.h>
#include <stdlib.h>

#include "base/counters.h"

// A scale factor outside this range, such as 0 or NaN, is multiplied in as written. Moving it across a product could
// lose a NaN or an overflow.
#define LEAST_SCALE 0x1p-40
#define GREATEST_SCALE 0x1p40

static void discard_programs(sn_executable *executable) {
    const sn_schedule *schedule = &executable->schedule;
    for (int i = 0; executable->programs && i < schedule->steps.count; i++) {
        union sn_step_program program = executable->programs[i];
        if (schedule->steps.at[i].kind == SN_STEP_KERNEL && program.kernel)
            sn_engine_of(schedule->device)->discard(program.kernel);
        if (schedule->steps.at[i].kind == SN_STEP_FUSED_PRODUCT && program.product)
            sn_fuser_of(schedule->device)->discard(program.product);
        if (schedule->steps.at[i].kind == SN_STEP_SPARSE_PRODUCT && program.sparse)
            sn_sparse_engine_of(schedule->device)->discard(program.sparse);
    }
    free(executable->programs);
    executable->programs = NULL;
}

sn_status sn_executable_compile(sn_executable *executable) {
    const sn_schedule *schedule = &executable->schedule;
    if (executable->programs) return SN_OK;
    executable->programs = calloc((size_t)schedule->steps.count + 1, sizeof *executable->programs);
    if (!executable->programs) return sn_fail_memory();

    sn_device device = schedule->device;
    sn_status status = SN_OK;
    for (int i = 0; status == SN_OK && i < schedule->steps.count; i++) {
        const sn_step *step = &schedule->steps.at[i];
        union sn_step_program *program = &executable->programs[i];
        if (step->kind == SN_STEP_KERNEL)
            status = sn_engine_of(device)->prepare(&step->kernel, device, &program->kernel);
        if (step->kind == SN_STEP_FUSED_PRODUCT)
            status =
                sn_fuser_of(device)->prepare(&step->fused, device, step->align[0], step->align[1], &program->product);
        if (step->kind == SN_STEP_SPARSE_PRODUCT)
            status = sn_sparse_engine_of(device)->prepare(&step->sparse, device, &program->sparse);
        if (status != SN_OK) program->kernel = NULL;
    }
    if (status != SN_OK) discard_programs(executable);
    return status;
}

// The steps depend on the scratch memory, the tensors' addresses, the numbers and the patterns, and on nothing else.
static size_t state_words(const sn_schedule *schedule) {
    return 1 + 2 * (size_t)schedule->leaf_count + (size_t)schedule->patterns.count;
}

// On an H100 a graph takes the host 1.2 us less than a launch, but the GPU up to 0.7 us more, since it cannot overlap
// the kernel before it. So a lone kernel gains only while it is small, or makes one light pass along the rows of a
// matrix, as gemv and ger do. cuBLASLt takes longer to choose its kernel than a small layer takes to run.
enum { SMALL_KERNEL_POINTS = 1 << 18, LIGHT_PASS_BYTES = 4 << 20 };

static bool is_light_pass(const sn_kernel *kernel) {
    const sn_access *matrix = NULL;
    for (int i = 0; i < kernel->instr_count && kernel->rank == 2 && kernel->row_rank > 0; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->dims != 3) continue;
        if (instr->stage > 0) return false;
        if (instr->kind != SN_I_LOAD && instr->kind != SN_I_STORE) continue;
        const sn_access *access = &kernel->accesses[instr->access];
        if (sn_kernel_points(kernel) > LIGHT_PASS_BYTES / (int64_t)sn_element_size(instr->type)) return false;
        if (access->strides[1] != 1 || (matrix && !(access->overlap && access->overlap == matrix->overlap)))
            return false;
        matrix = access;
    }
    return matrix != NULL;
}

static bool repays_replay(const sn_schedule *schedule) {
    const sn_step *steps = schedule->steps.at;
    if (schedule->steps.count != 1) return schedule->steps.count > 1;
    if (steps->kind == SN_STEP_KERNEL)
        return sn_kernel_points(&steps->kernel) <= SMALL_KERNEL_POINTS || is_light_pass(&steps->kernel);
    if (steps->kind == SN_STEP_SCATTER) return true; // most are several launches
    return steps->kind == SN_STEP_BLAS && sn_is_layer(&steps->fused.product);
}

sn_status sn_executable_make_ready(sn_executable *executable) {
    if (executable->ready) return SN_OK;
    const sn_schedule *schedule = &executable->schedule;
    const sn_engine *engine = sn_engine_of(schedule->device);
    SN_TRY(engine->open(schedule->device));
    for (int i = 0; i < schedule->steps.count; i++)
        if (schedule->steps.at[i].kind == SN_STEP_BLAS) SN_TRY(schedule->steps.at[i].blas->open(schedule->device));
    SN_TRY(sn_executable_compile(executable));
    if (engine->replay && repays_replay(schedule)) {
        executable->state = calloc(state_words(schedule), sizeof(uint64_t));
        if (!executable->state) return sn_fail_memory();
    }
    executable->ready = true;
    return SN_OK;
}

sn_status sn_executable_bind(const sn_executable *executable, sn_binding *binding, bool *holds) {
    const sn_schedule *schedule = &executable->schedule;
    size_t room = (size_t)schedule->buffer_count + (size_t)schedule->numbers.count;
    if (room > binding->capacity) SN_TRY(sn_binding_reserve(binding, room));
    SN_TRY(sn_numbers_compute(schedule->numbers.at, schedule->numbers.count, binding->params, schedule->leaf_count));
    *holds = true;
    for (int i = 0; i < schedule->scales.count; i++) {
        double scale = fabs(binding->params[schedule->scales.at[i]].f64);
        *holds &= scale >= LEAST_SCALE && scale <= GREATEST_SCALE;
    }
    return SN_OK;
}

typedef struct run {
    const sn_executable *executable;
    void *const *buffers;
    const sn_value *params;
} run;

static inline sn_status run_step(const run *r, const sn_step *step, union sn_step_program program) {
    sn_device device = r->executable->schedule.device;
    if (step->kind == SN_STEP_KERNEL) return sn_engine_of(device)->run(program.kernel, r->buffers, r->params);
    if (step->kind == SN_STEP_SCATTER) return sn_engine_of(device)->scatter(&step->scatter, device, r->buffers);
    if (step->kind == SN_STEP_FUSED_PRODUCT)
        return sn_fuser_of(device)->run(program.product, r->buffers, r->params, r->buffers[step->scratch]);
    if (step->kind == SN_STEP_SPARSE_PRODUCT)
        return sn_sparse_engine_of(device)->run(program.sparse, r->buffers[step->pattern], r->buffers, r->params);
    double alpha = step->alpha == SN_NONE ? 1 : r->params[step->alpha].f64;
    double beta = step->beta == SN_NONE ? 0 : r->params[step->beta].f64;
    return step->blas->run(&step->fused.product, device, r->buffers, alpha, beta);
}

static inline sn_status run_steps(void *context) {
    const run *r = context;
    const sn_schedule *schedule = &r->executable->schedule;
    for (int i = 0; i < schedule->steps.count; i++)
        SN_TRY(run_step(r, &schedule->steps.at[i], r->executable->programs[i]));
    return SN_OK;
}

static sn_status bind_patterns(sn_executable *executable, sn_binding *binding) {
    const sn_schedule *schedule = &executable->schedule;
    for (int i = 0; i < schedule->patterns.count; i++) {
        const sn_pattern_use *use = &schedule->patterns.at[i];
        sn_pattern *pattern = sn_leaf_at(binding->leaves[use->leaf])->storage->pattern;
        if (executable->state) executable->state[state_words(schedule) - 1 - (size_t)i] = pattern->identity;
        if (use->part == SN_PATTERN_INDICES || use->part == SN_PATTERN_LINES) {
            const int32_t *array;
            SN_TRY((use->part == SN_PATTERN_LINES ? sn_pattern_lines : sn_pattern_indices)(pattern, &array));
            binding->buffers[use->buffer] = (void *)array;
        } else {
            sn_compressed *compressed;
            SN_TRY(sn_pattern_compressed(pattern, use->part == SN_PATTERN_ACROSS, &compressed));
            SN_TRY(sn_sparse_engine_of(schedule->device)->learn(compressed, schedule->device));
            binding->buffers[use->buffer] = compressed;
        }
    }
    return SN_OK;
}

static sn_status replay_steps(sn_executable *executable, run *r, void *scratch) {
    const sn_schedule *schedule = &executable->schedule;
    size_t leaves = (size_t)schedule->leaf_count;
    uint64_t *state = executable->state;
    state[0] = (uintptr_t)scratch;
    for (size_t i = 0; i < leaves; i++) {
        state[1 + 2 * i] = (uintptr_t)r->buffers[i];
        state[2 + 2 * i] = (uint64_t)r->params[i].i64;
    }
    return sn_engine_of(schedule->device)
        ->replay(&executable->replay, schedule->device, state, state_words(schedule) * sizeof *state, run_steps, r);
}

sn_status sn_executable_run(sn_executable *executable, sn_binding *binding) {
    const sn_schedule *schedule = &executable->schedule;
    const sn_engine *engine = sn_engine_of(schedule->device);
    if (!executable->ready) SN_TRY(sn_executable_make_ready(executable));
    if (schedule->patterns.count) SN_TRY(bind_patterns(executable, binding));
    void *scratch = NULL;
    if (schedule->temp_bytes) SN_TRY(engine->borrow_scratch(schedule->device, schedule->temp_bytes, &scratch));
    for (int i = 0; i < schedule->temporaries.count; i++) {
        const sn_temporary *temporary = &schedule->temporaries.at[i];
        binding->buffers[temporary->buffer] = scratch ? (char *)scratch + temporary->offset : NULL;
    }
    sn_counted.steps += (uint64_t)schedule->pass_count;
    sn_counted.temp_bytes += schedule->temp_bytes;

    run r = {executable, binding->buffers, binding->params};
    sn_status status = executable->state ? replay_steps(executable, &r, scratch) : run_steps(&r);
    if (scratch) engine->return_scratch(schedule->device, scratch);
    return status;
}

void sn_executable_free(sn_executable *executable) {
    if (executable->replay) sn_engine_of(executable->schedule.device)->discard_replay(executable->replay);
    discard_programs(executable);
    free(executable->state);
    sn_arena_free(&executable->schedule.arena);
}
