// Puts the source of each product kernel together: constants, generated functions, and the .cuh files.
// A kernel holds only what it uses, so products that differ elsewhere share it.
#include "cuda/emit.h"
#include "cuda/product/layout.h"
#include "cuda/product/recipe.h"

extern const char sn_layout_cuh[], sn_patch_cuh[], sn_block_cuh[], sn_result_cuh[], sn_simple_cuh[], sn_planes_cuh[],
    sn_align_cuh[], sn_scheme_cuh[], sn_survey_cuh[], sn_decide_cuh[], sn_hopper_cuh[], sn_ring_cuh[],
    sn_multiply_cuh[], sn_tiled_cuh[], sn_parts_cuh[], sn_tiles_cuh[];

enum { MAX_FILES = 7 };

static const struct {
    const char *name;
    const char *files[MAX_FILES];
} stages[SN_STAGE_COUNT] = {
    [SN_STAGE_SIMPLE] = {"sn_simple_product", {sn_block_cuh, sn_result_cuh, sn_simple_cuh}},
    [SN_STAGE_ALIGN] = {"sn_align_operands", {sn_block_cuh, sn_planes_cuh, sn_align_cuh}},
    [SN_STAGE_SURVEY] = {"sn_survey_operands", {sn_block_cuh, sn_planes_cuh, sn_scheme_cuh, sn_survey_cuh}},
    [SN_STAGE_DECIDE] = {"sn_decide_scheme", {sn_block_cuh, sn_planes_cuh, sn_scheme_cuh, sn_decide_cuh}},
    [SN_STAGE_TILED] = {"sn_tiled_product",
                        {sn_result_cuh, sn_tiles_cuh, sn_scheme_cuh, sn_hopper_cuh, sn_ring_cuh, sn_multiply_cuh,
                         sn_tiled_cuh}},
    [SN_STAGE_PARTS] = {"sn_add_parts", {sn_result_cuh, sn_tiles_cuh, sn_parts_cuh}},
};

static void add_number(sn_text *out, const char *name, int value) {
    sn_text_add(out, "constexpr int SN_%s = %d;\n", name, value);
}

static void add_flag(sn_text *out, const char *name, bool value) {
    sn_text_add(out, "constexpr bool SN_%s = %s;\n", name, value ? "true" : "false");
}

// The instruction names each register of its sums, so it cannot be written once for every width.
static void add_wgmma(sn_text *out, int columns) {
    int sums = columns / 2;
    sn_text_add(out, "template <bool BF16> inline void sn_wgmma(float *sums, u64 a, u64 b, bool add) {\n");
    for (int bf16 = 1; bf16 >= 0; bf16--) {
        sn_text_add(out,
                    "    %s asm volatile(\"{.reg .pred add; setp.ne.b32 add, %%%d, 0;\"\n"
                    "        \" wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s \"\n        \"{",
                    bf16 ? "if (BF16)" : "else", sums + 2, columns, bf16 ? "bf16.bf16" : "f16.f16");
        for (int i = 0; i < sums; i++) sn_text_add(out, "%s%%%d", i ? ", " : "", i);
        sn_text_add(out, "}, %%%d, %%%d, add, 1, 1, %%%d, %%%d;}\"\n        ", sums, sums + 1, sums + 3, sums + 4);
        for (int i = 0; i < sums; i++) sn_text_add(out, "%s \"+f\"(sums[%d])", i ? "," : ":", i);
        sn_text_add(out, "\n        : \"l\"(a), \"l\"(b), \"r\"(int(add)), \"n\"(int(!SN_A_DEPTH_FASTEST)), "
                         "\"n\"(int(!SN_B_DEPTH_FASTEST)));\n");
    }
    sn_text_add(out, "}\n");
}

static void add_tiled_constants(sn_text *out, const sn_recipe *recipe) {
    const sn_tiling *tiling = &recipe->tiling;
    add_flag(out, "SPLIT", tiling->method == SN_METHOD_SPLIT);
    add_flag(out, "IN_PARTS", tiling->most_parts > 1);
    add_number(out, "SLOTS", tiling->slots);
    add_number(out, "CHUNKS", tiling->chunks);
    add_number(out, "F16_SLICES", tiling->f16_slices);
    add_number(out, "EPILOGUE_ROWS", sn_pointwise_rows(&recipe->epilogue));
    add_number(out, "TEAMS", tiling->teams);
    // A wider wgmma needs more registers than a thread of so large a block can start with.
    int wgmma_columns = tiling->teams > 1 || tiling->tile_columns == SN_BOX ? SN_BOX : 2 * SN_BOX;
    add_number(out, "WGMMA_COLUMNS", wgmma_columns);
    add_wgmma(out, wgmma_columns);
}

static void add_constants(sn_text *out, const sn_recipe *recipe, sn_stage stage) {
    add_flag(out, "BF16", recipe->dtype == SN_BF16);
    add_flag(out, "A_DEPTH_FASTEST", recipe->sides[0].depth_fastest);
    add_flag(out, "B_DEPTH_FASTEST", recipe->sides[1].depth_fastest);
    if (stage == SN_STAGE_SIMPLE) {
        add_number(out, "HEIGHT", recipe->tiling.tile_rows);
        add_number(out, "WIDTH", recipe->tiling.tile_columns);
        add_number(out, "DEPTH", sn_simple_depth(&recipe->tiling));
        add_flag(out, "SKIPS_UPPER", recipe->skips_upper);
        add_flag(out, "ONE_STEP", recipe->k <= sn_simple_depth(&recipe->tiling));
    } else if (stage < SN_STAGE_TILED) {
        add_number(out, "PASS_BLOCKS", recipe->pass_blocks);
    } else {
        add_number(out, "WIDTH", SN_BOX);
        add_number(out, "TILE_COLUMNS", recipe->tiling.tile_columns);
        add_number(out, "CLUSTER", recipe->tiling.cluster);
        if (stage == SN_STAGE_TILED) add_tiled_constants(out, recipe);
    }
}

void sn_recipe_source(const sn_recipe *recipe, sn_stage stage, sn_text *source, sn_text *name) {
    bool reads_operands = stage < SN_STAGE_TILED;
    bool has_epilogue = stage == SN_STAGE_SIMPLE || !reads_operands;
    int first_word = sn_recipe_first_word(recipe, stage);
    sn_text code = {0};
    sn_text_add(&code, "using sn_real = %s;\n", sn_emit_type(sn_register_type(recipe->dtype)));
    add_number(&code, "RUN", 4);
    sn_text_add(&code, "struct sn_arguments {\n    i64 words[%d];\n};\n",
                recipe->first_words[has_epilogue ? 3 : 2] - first_word);
    add_constants(&code, recipe, stage);
    sn_text_add(&code, "\n%s\n%s\n", sn_layout_cuh, sn_patch_cuh);

    const sn_kernel *kernels[] = {reads_operands ? recipe->sides[0].work.kernel : NULL,
                                  reads_operands ? recipe->sides[1].work.kernel : NULL,
                                  has_epilogue ? recipe->epilogue.kernel : NULL};
    sn_emit_user_ops(&code, kernels, 3);
    for (int s = 0; s < 2 && reads_operands; s++)
        sn_pointwise_emit(&code, &recipe->sides[s].work, s ? "sn_operand_b" : "sn_operand_a", recipe->first_words[s]);
    if (has_epilogue) sn_pointwise_emit(&code, &recipe->epilogue, "sn_epilogue", recipe->first_words[2] - first_word);
    for (int i = 0; i < MAX_FILES && stages[stage].files[i]; i++) sn_text_add(&code, "\n%s", stages[stage].files[i]);
    sn_emit_renaming(source, name, stages[stage].name, has_epilogue ? recipe->epilogue.kernel : NULL);
    // ptxas 13.0 crashes on nested calls in a kernel whose warps trade registers.
    if (stage == SN_STAGE_TILED) sn_text_add(source, "#undef __noinline__\n#define __noinline__ __forceinline__\n");
    sn_emit_link(source, &code);
    sn_text_free(&code);
}
