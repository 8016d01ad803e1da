// Settles which way round a fused product is computed, and lays out its scratch.
#include "cuda/product/recipe.h"

#include "cuda/product/layout.h"

enum { SCRATCH_ALIGN = 256 };

// `line_dim` is 0 for A and 1 for B.
static void init_side(sn_side *side, const sn_fused_product *fused, int line_dim, int align) {
    const sn_product *product = &fused->product;
    const sn_kernel *kernel = line_dim ? fused->feed_b : fused->feed_a;
    side->matrix = line_dim ? product->b : product->a;
    side->lines = line_dim ? product->n : product->m;
    int column_dim = kernel ? sn_pointwise_contiguous_dim(kernel, SN_I_LOAD) : !side->matrix.by_columns;
    if (!kernel) {
        sn_access access = {.buffer = side->matrix.buffer,
                            .align = align,
                            .offset = side->matrix.offset,
                            .shift = SN_NONE,
                            .guard = SN_NONE};
        access.strides[column_dim] = 1;
        access.strides[1 - column_dim] = side->matrix.step;
        int64_t sizes[2] = {product->k, product->k};
        sizes[line_dim] = side->lines;
        sn_matrix_reader_init(&side->reader, product->dtype, sizes, &access);
        kernel = &side->reader.kernel;
    }
    side->depth_fastest = column_dim != line_dim;
    side->work = sn_pointwise_of(kernel, true, column_dim);
}

static size_t reserve(sn_recipe *recipe, int64_t count, size_t size) {
    size_t at = recipe->scratch_bytes;
    recipe->scratch_bytes += (size_t)sn_padded(count * (int64_t)size, SCRATCH_ALIGN);
    return at;
}

static void reserve_planes(sn_recipe *recipe, sn_side *side, int lines) {
    side->pitch = sn_padded(side->depth_fastest ? recipe->k : lines, SN_BOX);
    side->plane_step = side->pitch * (side->depth_fastest ? lines : recipe->k);
    side->planes_at = reserve(recipe, side->planes * side->plane_step, sizeof(uint16_t));
    if (recipe->tiling.method != SN_METHOD_SPLIT) return;
    // Tiles that hang over the edge read scales too.
    side->scale_pitch = (int)sn_padded(lines, 2 * (int64_t)SN_TILE_ROWS) / SN_BOX;
    side->scales_at = reserve(recipe, sn_pieces(recipe->k, SN_BLOCK_DEPTH) * side->scale_pitch, sizeof(float));
}

static void lay_out_scratch(sn_recipe *recipe) {
    const sn_tiling *tiling = &recipe->tiling;
    for (int s = 0; s < 2; s++)
        if (recipe->sides[s].planes) reserve_planes(recipe, &recipe->sides[s], tiling->panel_lines[s]);
    if (tiling->method == SN_METHOD_SPLIT) {
        recipe->surveys_at = reserve(recipe, (int64_t)recipe->most_workers * SN_SURVEY_WORDS, sizeof(unsigned));
        recipe->decision_at = reserve(recipe, 1, sizeof(sn_decision));
    }
    if (tiling->most_parts > 1)
        recipe->partial_at =
            reserve(recipe, (int64_t)tiling->multiprocessors * SN_TILE_ROWS * tiling->tile_columns, sizeof(float));
}

void sn_recipe_init(sn_recipe *recipe, const sn_fused_product *fused, sn_device device, int align_a, int align_b) {
    const sn_product *product = &fused->product;
    int column_dim = sn_pointwise_contiguous_dim(fused->epilogue, SN_I_STORE);
    *recipe = (sn_recipe){
        .dtype = product->dtype, .k = (int)product->k, .epilogue = sn_pointwise_of(fused->epilogue, false, column_dim)};
    // An epilogue that does more than store the product may have work of its own there.
    recipe->skips_upper = fused->is_lower && column_dim == 1 && fused->epilogue->instr_count == 2;
    sn_side *sides = recipe->sides;
    init_side(&sides[1 - column_dim], fused, 0, align_a);
    init_side(&sides[column_dim], fused, 1, align_b);
    sn_problem problem = sn_problem_of(product, align_a, align_b, column_dim == 0);
    recipe->tiling = sn_tiling_of(&problem, device);
    for (int s = 0; s < 2 && recipe->tiling.method != SN_METHOD_SIMPLE; s++) sides[s].planes = problem.planes[s];
    // Three blocks have registers to spare and finish sooner, but a fourth hides more of memory's latency.
    int64_t blocks = sn_pieces(product->m + product->n, SN_BOX) * sn_pieces(product->k, SN_BLOCK_DEPTH);
    recipe->pass_blocks = blocks < 3 * (int64_t)recipe->tiling.multiprocessors ? 3 : 4;
    recipe->most_workers = recipe->tiling.multiprocessors * recipe->pass_blocks;

    const sn_pointwise *works[] = {&sides[0].work, &sides[1].work, &recipe->epilogue};
    for (int i = 0; i < 3; i++) recipe->first_words[i + 1] = recipe->first_words[i] + sn_pointwise_words(works[i]);
    lay_out_scratch(recipe);
}

bool sn_recipe_has(const sn_recipe *recipe, sn_stage stage) {
    sn_method method = recipe->tiling.method;
    switch (stage) {
    case SN_STAGE_SIMPLE: return method == SN_METHOD_SIMPLE;
    case SN_STAGE_ALIGN: return method == SN_METHOD_HALVES && (recipe->sides[0].planes || recipe->sides[1].planes);
    case SN_STAGE_SURVEY:
    case SN_STAGE_DECIDE: return method == SN_METHOD_SPLIT;
    case SN_STAGE_TILED: return method != SN_METHOD_SIMPLE;
    default: return recipe->tiling.most_parts > 1;
    }
}

int sn_recipe_first_word(const sn_recipe *recipe, sn_stage stage) {
    return stage < SN_STAGE_TILED ? 0 : recipe->first_words[2];
}
