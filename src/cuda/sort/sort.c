#include "cuda/sort/sort.h"

#include "cuda/kernel_set.h"
#include "cuda/sizes.h"

extern const char sn_sort_layout_cuh[], sn_sort_cuh[];

enum { RANK, COUNT, MOVE };

static void write_source(sn_text *code, const sn_kernel_settings *settings) {
    (void)settings;
    sn_text_add(code, "\n%s\n%s", sn_sort_layout_cuh, sn_sort_cuh);
}

static const sn_kernel_file file = {{"sinter_sort_rank", "sinter_sort_count", "sinter_sort_move"}, write_source};

// Two to a multiprocessor were best on an H100, with 1,000 to 4 million entries.
static int most_blocks(sn_device device) {
    return 2 * sn_gpu_traits_of(device).multiprocessors;
}

// Two lists, with which the passes take turns, and then the counts.
size_t sn_sort_bytes(int64_t count, sn_device device) {
    return 2 * (size_t)count * sizeof(uint64_t) + (size_t)most_blocks(device) * SN_SORT_THREADS * sizeof(unsigned);
}

static void turn_lists(sn_sort *sort, sn_sort_work *work) {
    unsigned long long *first = sort->workspace;
    work->from = sort->entries;
    work->to = sort->entries = work->from == first ? first + sort->count : first;
}

sn_status sn_sort_run(sn_sort *sort, const sn_queue *queue) {
    const sn_kernel_set *kernels;
    SN_TRY(sn_kernel_set_of(&file, (sn_kernel_settings){0}, queue->device, &kernels));
    sn_sort_work work = {
        .keys = sort->keys,
        .key_size = sort->key_size,
        .counts = (unsigned *)((uint64_t *)sort->workspace + 2 * (size_t)sort->count),
        .count = sort->count,
        .source_bits = sort->source_bits,
    };
    if (sort->count <= SN_MOST_RANKED) {
        const int ranked = SN_RANK_THREADS / SN_WARP * SN_RANKED_EACH; // by a block
        turn_lists(sort, &work);
        return sn_kernel_set_launch(kernels, RANK, queue, sn_pieces(sort->count, ranked), SN_RANK_THREADS, &work);
    }

    const int passes = (int)sn_most(sn_pieces(sort->key_bits, SN_SORT_DIGIT_BITS), 1);
    work.digit_bits = (int)sn_pieces(sort->key_bits, passes);
    work.share = (int)sn_padded(sn_pieces(sort->count, most_blocks(queue->device)), SN_SORT_TILE);
    const int64_t blocks = sn_pieces(sort->count, work.share);
    for (int pass = 0; pass < passes; pass++) {
        work.shift = work.source_bits + pass * work.digit_bits;
        turn_lists(sort, &work);
        SN_TRY(sn_kernel_set_launch(kernels, COUNT, queue, blocks, SN_SORT_THREADS, &work));
        SN_TRY(sn_kernel_set_launch(kernels, MOVE, queue, blocks, SN_SORT_THREADS, &work));
    }
    return SN_OK;
}
