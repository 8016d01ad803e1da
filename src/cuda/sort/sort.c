#include "cuda/sort/sort.h"

#include "cuda/kernel_set.h"
#include "cuda/sizes.h"

extern const char sn_sort_layout_cuh[], sn_keys_cuh[], sn_sort_steps_cuh[], sn_sort_cuh[];

enum { RANK, COUNT, MOVE };

void sn_sort_write(sn_text *code, bool with_steps) {
    sn_text_add(code, "\n%s\n%s\n%s", sn_sort_layout_cuh, sn_keys_cuh, with_steps ? sn_sort_steps_cuh : "");
}

static void write_source(sn_text *code, const sn_kernel_settings *settings) {
    (void)settings;
    sn_sort_write(code, true);
    sn_text_add(code, "\n%s", sn_sort_cuh);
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

unsigned long long *sn_sort_plan(sn_sort_work *work, void *workspace, sn_device device) {
    unsigned long long *first = workspace, *second = first + work->count;
    work->lists[0] = work->given == first ? second : first;
    work->lists[1] = work->given == first ? first : second;
    work->counts = (unsigned *)(second + work->count);
    if (work->count <= SN_MOST_RANKED) {
        work->passes = 0;
        work->blocks = (int)sn_pieces(work->count, SN_RANKED_TOGETHER);
        return work->lists[0];
    }
    const int key_bits = sn_covering_log(work->keys.limit);
    work->passes = (int)sn_most(sn_pieces(key_bits, SN_SORT_DIGIT_BITS), 1);
    work->digit_bits = (int)sn_pieces(key_bits, work->passes);
    work->share = (int)sn_padded(sn_pieces(work->count, most_blocks(device)), SN_SORT_TILE);
    work->blocks = (int)sn_pieces(work->count, work->share);
    return work->lists[(work->passes - 1) % 2];
}

sn_status sn_sort_run(sn_sort_work work, const sn_queue *queue) {
    const sn_kernel_set *kernels;
    SN_TRY(sn_kernel_set_of(&file, (sn_kernel_settings){0}, queue->device, &kernels));
    if (work.passes == 0) return sn_kernel_set_launch(kernels, RANK, queue, work.blocks, SN_RANK_THREADS, &work);
    for (work.pass = 0; work.pass < work.passes; work.pass++) {
        SN_TRY(sn_kernel_set_launch(kernels, COUNT, queue, work.blocks, SN_SORT_THREADS, &work));
        SN_TRY(sn_kernel_set_launch(kernels, MOVE, queue, work.blocks, SN_SORT_THREADS, &work));
    }
    return SN_OK;
}
