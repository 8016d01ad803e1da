#include "cuda/sparse/terms.h"

#include "base/sizes.h"
#include "cuda/emit.h"
#include "cuda/kernel_set.h"

extern const char sn_sparse_layout_cuh[], sn_sparse_terms_cuh[];

// A shorter vector stays in the first cache, and fewer entries would not pay for a launch. On an H100, 7 million
// entries take 90 us in place of 132.
enum { SHORTEST_VECTOR = 1 << 16, FEWEST_ENTRIES = 1 << 20 };
// The first bounds the workspace, and the second what one warp has to do.
enum { MOST_ENTRIES = 1 << 27, LONGEST_LINE = 512 };

bool sn_may_take_terms(const sn_sparse_product *product) {
    return product->ordered && product->n == 1 && product->values != SN_NONE && product->b != SN_NONE &&
           product->k >= SHORTEST_VECTOR;
}

bool sn_takes_terms(const sn_sparse_product *product, const sn_compressed *s) {
    return sn_may_take_terms(product) && s->transposed && s->count >= FEWEST_ENTRIES && s->count <= MOST_ENTRIES &&
           s->transposed->longest <= LONGEST_LINE;
}

// The settings are the dtypes of the values and of the offsets.
static void write_source(sn_text *code, const sn_kernel_settings *settings) {
    sn_text_add(code, "typedef %s Real;\ntypedef %s Offset;\n\n%s\n%s", sn_emit_type((sn_dtype)settings->at[0]),
                sn_emit_type((sn_dtype)settings->at[1]), sn_sparse_layout_cuh, sn_sparse_terms_cuh);
}

sn_status sn_write_terms(const sn_queue *queue, sn_dtype dtype, const sn_compressed *s, void *terms,
                         sn_sparse_work *work) {
    static const sn_kernel_file file = {{"sinter_sparse_terms"}, write_source};
    const sn_kernel_set *set;
    SN_TRY(sn_kernel_set_of(&file, (sn_kernel_settings){{(int)dtype, s->wide ? SN_I64 : SN_I32}}, queue->device, &set));
    sn_terms_work job = {s->transposed->offsets, work->values, work->b, terms, s->width, work->b_step};
    work->values = terms;
    work->b = NULL;
    return sn_kernel_set_launch(set, 0, queue, sn_pieces(s->width, SN_SPARSE_THREADS), SN_SPARSE_THREADS, &job);
}
