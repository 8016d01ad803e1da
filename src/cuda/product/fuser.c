// The CUDA engine's own matrix products: prepares a recipe's kernels, and launches them panel by panel.
#include <stdlib.h>

#include "cuda/product/layout.h"
#include "cuda/product/recipe.h"
#include "cuda/queue.h"

// A tensor map, and what it was last encoded for.
typedef struct operand_map {
    CUtensorMap map;
    const void *address;
    int lines;
} operand_map;

struct sn_fused_program {
    operand_map maps[2];
    sn_recipe recipe;
    sn_device device;
    sn_launch launches[SN_STAGE_COUNT]; // without a module where the recipe has no such stage
    int64_t words[];
};

static size_t scratch_bytes(const sn_fused_product *fused, sn_device device, int align_a, int align_b) {
    sn_recipe recipe;
    sn_recipe_init(&recipe, fused, device, align_a, align_b);
    return recipe.scratch_bytes;
}

static void discard(sn_fused_program *program) {
    if (!program) return;
    for (sn_stage stage = 0; stage < SN_STAGE_COUNT; stage++) sn_module_release(program->launches[stage].module);
    free(program);
}

static sn_status prepare_stage(sn_fused_program *program, sn_stage stage) {
    const sn_tiling *tiling = &program->recipe.tiling;
    sn_launch *launch = &program->launches[stage];
    *launch = (sn_launch){.threads = SN_PASS_THREADS, .overlaps = true};
    if (stage == SN_STAGE_TILED) {
        launch->threads = (1 + tiling->teams) * SN_TEAM_THREADS + SN_COPY_THREADS;
        launch->shared_bytes =
            tiling->slots * sn_slot_bytes(tiling) + tiling->chunks * SN_CHUNK_BYTES + SN_BARRIER_BYTES;
        launch->cluster = tiling->cluster > 1 ? tiling->cluster : 0;
    }
    sn_text source = {0}, name = {0};
    sn_recipe_source(&program->recipe, stage, &source, &name);
    sn_status status = sn_module_acquire(&source, program->device, stage == SN_STAGE_TILED, &launch->module);
    if (status == SN_OK)
        status = sn_module_function(launch->module, name.chars, launch->shared_bytes, &launch->function);
    sn_text_free(&source);
    sn_text_free(&name);
    return status;
}

static sn_status prepare(const sn_fused_product *fused, sn_device device, int align_a, int align_b,
                         sn_fused_program **prepared) {
    sn_recipe measured;
    sn_recipe_init(&measured, fused, device, align_a, align_b);
    size_t align = _Alignof(sn_fused_program), word_bytes = measured.first_words[3] * sizeof(int64_t);
    size_t bytes = (size_t)sn_padded((int64_t)(sizeof(sn_fused_program) + word_bytes), (int64_t)align);
    sn_fused_program *program = aligned_alloc(align, bytes);
    if (!program) return sn_fail_memory();
    *program = (sn_fused_program){.device = device};
    sn_recipe_init(&program->recipe, fused, device, align_a, align_b);

    sn_status status = SN_OK;
    for (sn_stage stage = 0; stage < SN_STAGE_COUNT && status == SN_OK; stage++)
        if (sn_recipe_has(&program->recipe, stage)) status = prepare_stage(program, stage);
    if (status == SN_OK)
        *prepared = program;
    else
        discard(program);
    return status;
}

// Describes to the copy engine where a panel's lines of one side are: in its planes, or else in the caller's matrix.
static sn_status map_side(operand_map *map, const sn_side *side, const sn_planes *planes, int k, void *const *buffers) {
    int64_t pitch = side->pitch, plane_step = side->plane_step;
    int lines = planes->end - planes->first;
    uint16_t *address = planes->data;
    if (!side->planes) {
        pitch = side->matrix.step;
        plane_step = pitch * (side->depth_fastest ? lines : k);
        address = (uint16_t *)buffers[side->matrix.buffer] + side->matrix.offset +
                  planes->first * (side->depth_fastest ? pitch : 1);
    }
    if (map->address == address && map->lines == lines) return SN_OK;

    cuuint64_t sizes[] = {side->depth_fastest ? k : lines, side->depth_fastest ? lines : k,
                          side->planes ? side->planes : 1};
    cuuint64_t steps[] = {pitch * sizeof *address, plane_step * sizeof *address};
    CUresult result = sn_cu.cuTensorMapEncodeTiled(
        &map->map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, address, sizes, steps, (cuuint32_t[]){SN_BOX, SN_BOX, 1},
        (cuuint32_t[]){1, 1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    map->address = result == CUDA_SUCCESS ? address : NULL;
    map->lines = lines;
    return sn_driver_check(result, "describing a matrix to the copy engine");
}

// Gives each side a share of the pass's thread blocks that matches its share of the work.
static void share_workers(const sn_recipe *recipe, sn_panel *panel) {
    sn_planes *planes[] = {&panel->a, &panel->b};
    int64_t blocks[2] = {0};
    for (int s = 0; s < 2; s++)
        if (recipe->sides[s].planes)
            blocks[s] = sn_pieces(planes[s]->end - planes[s]->first, SN_BOX) * sn_pieces(panel->k, SN_BLOCK_DEPTH);
    // One is held back, since both shares are rounded up.
    int64_t each = sn_pieces(blocks[0] + blocks[1], recipe->most_workers - 1);
    for (int s = 0; s < 2; s++) planes[s]->workers = blocks[s] ? (int)sn_pieces(blocks[s], each) : 0;
}

static sn_panel panel_at(const sn_recipe *recipe, const int64_t first[2], char *scratch) {
    const sn_tiling *tiling = &recipe->tiling;
    sn_panel panel = {.k = recipe->k};
    for (int s = 0; s < 2; s++) {
        const sn_side *side = &recipe->sides[s];
        sn_planes *planes = s ? &panel.b : &panel.a;
        *planes = (sn_planes){.pitch = (int)side->pitch,
                              .plane_step = (int)side->plane_step,
                              .scale_pitch = side->scale_pitch,
                              .first = (int)first[s],
                              .end = (int)sn_least(first[s] + tiling->panel_lines[s], side->lines)};
        if (!side->planes) continue;
        planes->data = (unsigned short *)(scratch + side->planes_at);
        planes->scales = (float *)(scratch + side->scales_at);
    }
    sn_cut_panel(tiling, &panel);
    if (!recipe->scratch_bytes) return panel;
    panel.partial = (float *)(scratch + recipe->partial_at);
    panel.surveys = (unsigned *)(scratch + recipe->surveys_at);
    panel.decision = (sn_decision *)(scratch + recipe->decision_at);
    share_workers(recipe, &panel);
    return panel;
}

static int64_t blocks_of(const sn_recipe *recipe, sn_stage stage, const sn_panel *panel) {
    const sn_tiling *tiling = &recipe->tiling;
    int64_t tiles = (int64_t)panel->tiles_down * panel->tiles_across, cluster = tiling->cluster;
    int64_t tasks = tiles + (int64_t)panel->cut_tiles * (panel->parts - 1);
    switch (stage) {
    case SN_STAGE_SIMPLE: return tiles;
    case SN_STAGE_TILED: return sn_least(tasks, tiling->multiprocessors / cluster) * cluster;
    case SN_STAGE_PARTS:
        return panel->cut_tiles * cluster * (SN_TILE_ROWS / SN_SIMPLE_THREAD_ROWS) * (tiling->tile_columns / SN_BOX);
    default: return panel->a.workers + panel->b.workers;
    }
}

static sn_status launch_panel(sn_fused_program *program, const sn_queue *queue, sn_panel panel, void *const *buffers) {
    const sn_recipe *recipe = &program->recipe;
    for (int s = 0; s < 2 && sn_recipe_has(recipe, SN_STAGE_TILED); s++)
        SN_TRY(map_side(&program->maps[s], &recipe->sides[s], s ? &panel.b : &panel.a, panel.k, buffers));
    for (sn_stage stage = 0; stage < SN_STAGE_COUNT; stage++) {
        sn_launch *launch = &program->launches[stage];
        if (!launch->module || (stage == SN_STAGE_PARTS && !panel.cut_tiles)) continue;
        launch->blocks[0] = (unsigned)blocks_of(recipe, stage, &panel);
        // Only the tiled kernel takes the last two.
        void *arguments[] = {&program->words[sn_recipe_first_word(recipe, stage)], &panel, &program->maps[0].map,
                             &program->maps[1].map};
        SN_TRY(sn_queue_launch(queue, launch, arguments));
    }
    return SN_OK;
}

static sn_status launch_all(sn_fused_program *program, const sn_queue *queue, void *const *buffers,
                            const sn_value *params, void *scratch) {
    const sn_recipe *recipe = &program->recipe;
    const sn_side *sides = recipe->sides;
    const sn_pointwise *works[] = {&sides[0].work, &sides[1].work, &recipe->epilogue};
    for (int i = 0; i < 3; i++)
        SN_TRY(sn_pointwise_bind(works[i], buffers, params, &program->words[recipe->first_words[i]]));
    for (int64_t row = 0; row < sides[0].lines; row += recipe->tiling.panel_lines[0])
        for (int64_t column = 0; column < sides[1].lines; column += recipe->tiling.panel_lines[1])
            SN_TRY(launch_panel(program, queue, panel_at(recipe, (int64_t[]){row, column}, scratch), buffers));
    return SN_OK;
}

static sn_status run(sn_fused_program *program, void *const *buffers, const sn_value *params, void *scratch) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(program->device, &scope));
    sn_status status = launch_all(program, scope.queue, buffers, params, scratch);
    sn_queue_leave(&scope);
    return status;
}

static void print_strategy(const sn_recipe *recipe, int panels, FILE *out) {
    static const char *const methods[] = {
        [SN_METHOD_SIMPLE] = "CUDA cores",
        [SN_METHOD_HALVES] = "tensor cores",
        [SN_METHOD_SPLIT] = "tensor cores, with float32 split into planes",
    };
    const sn_tiling *tiling = &recipe->tiling;
    fprintf(out, "%s, in %dx%d tiles", methods[tiling->method], tiling->tile_rows, tiling->tile_columns);
    if (tiling->method == SN_METHOD_SIMPLE && recipe->skips_upper) fputs(", up to the diagonal", out);
    if (tiling->cluster > 1) fprintf(out, ", in clusters of %d", tiling->cluster);
    if (tiling->teams > 1) fputs(", with two teams for the epilogue", out);
    if (tiling->most_parts > 1) fprintf(out, ", the last with k in %d parts", tiling->most_parts);
    if (panels > 1) fprintf(out, ", in %d panels", panels);
    if (sn_recipe_has(recipe, SN_STAGE_ALIGN)) fputs(", after a copy to aligned rows", out);
}

static sn_status describe(const sn_fused_product *fused, sn_device device, int align_a, int align_b, FILE *strategy,
                          FILE *source, int *launches) {
    sn_recipe recipe;
    sn_recipe_init(&recipe, fused, device, align_a, align_b);
    int panels = 1;
    for (int s = 0; s < 2; s++) panels *= (int)sn_pieces(recipe.sides[s].lines, recipe.tiling.panel_lines[s]);
    if (strategy) print_strategy(&recipe, panels, strategy);

    sn_text text = {0};
    *launches = 0;
    for (sn_stage stage = 0; stage < SN_STAGE_COUNT; stage++) {
        if (!sn_recipe_has(&recipe, stage)) continue;
        *launches += panels;
        if (source) sn_recipe_source(&recipe, stage, &text, NULL);
    }
    sn_status status = sn_text_status(&text);
    if (source && status == SN_OK) fputs(text.chars, source);
    sn_text_free(&text);
    return status;
}

const sn_fuser sn_cuda_fuser = {
    .takes = sn_tiling_takes,
    .choose = sn_tiling_choose,
    .scratch_bytes = scratch_bytes,
    .prepare = prepare,
    .discard = discard,
    .run = run,
    .describe = describe,
};
