// Everything about a fused product that is settled before it runs: its kernels, their source, and its scratch.
#ifndef SN_CUDA_PRODUCT_RECIPE_H
#define SN_CUDA_PRODUCT_RECIPE_H

#include "cuda/product/pointwise.h"
#include "cuda/product/tiling.h"

// The kernels, in the order in which they run. Each has a file of that name.
typedef enum sn_stage {
    SN_STAGE_SIMPLE,
    SN_STAGE_ALIGN,
    SN_STAGE_SURVEY,
    SN_STAGE_DECIDE,
    SN_STAGE_TILED,
    SN_STAGE_PARTS,
    SN_STAGE_COUNT,
} sn_stage;

// One operand, as the kernels see it.
typedef struct sn_side {
    sn_pointwise work;
    sn_matrix_reader reader; // unless it has a feed
    sn_matrix matrix;
    int64_t lines;
    bool depth_fastest;
    // Its place in the scratch, if it has planes.
    int planes, scale_pitch;
    int64_t pitch, plane_step;
    size_t planes_at, scales_at;
} sn_side;

// It points into itself, so it cannot be moved.
typedef struct sn_recipe {
    sn_dtype dtype;
    int k;
    // A result that is stored by columns is computed as its transpose, with B as the first side.
    sn_side sides[2];
    sn_pointwise epilogue;
    sn_tiling tiling;
    bool skips_upper; // tiles wholly above the diagonal need not be computed
    // Where the arguments of each side and of the epilogue start, and where they end.
    int first_words[4];
    int pass_blocks;  // that a multiprocessor holds
    int most_workers; // of a pass
    size_t partial_at, surveys_at, decision_at, scratch_bytes;
} sn_recipe;

void sn_recipe_init(sn_recipe *recipe, const sn_fused_product *fused, sn_device device, int align_a, int align_b);

bool sn_recipe_has(const sn_recipe *recipe, sn_stage stage);

// The first of the argument words that a stage's kernel takes.
int sn_recipe_first_word(const sn_recipe *recipe, sn_stage stage);

// A stage's whole source. Unless `name` is NULL, it gets the kernel's name, to be freed.
void sn_recipe_source(const sn_recipe *recipe, sn_stage stage, sn_text *source, sn_text *name);

#endif
