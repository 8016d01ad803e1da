// Products through OpenBLAS.
//
// OpenBLAS's own threads spin for a long while after a call, on the cores that the next pass needs. So a large product
// is cut into blocks of the result, and the engine's threads each call OpenBLAS on one, with its threading held off.
#include <cblas.h>
#include <pthread.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/locks.h"
#include "base/reals.h"
#include "base/sizes.h"
#include "blas/blas.h"
#include "blas/openblas_packed.h"
#include "blas/openblas_scale.h"
#include "cpu/copy.h"
#include "cpu/memory.h"
#include "cpu/pool.h"

// In multiply-adds, measured on two cores of Zen 4 with OpenBLAS 0.3.21.
enum {
    THREAD_GEMM_WORK = 1 << 18,   // what repays another thread
    THREAD_VECTOR_WORK = 1 << 15, // the same for gemv and ger
    UNTHREADED_WORK = 1 << 13,    // below this OpenBLAS uses one thread anyway
    SYMMETRIC_WORK = 1 << 20,     // from which computing one triangle and mirroring it is quicker
    SYMMETRIC_DEPTH = 64,         // and the k
    PACKED_BLOCK = 256,           // rows and columns of a packed result that are computed together, in L2
    BLOCK_UNIT = 16,              // rows or columns
};

// The thread count is the whole process's, so the host program's setting comes back when the last product ends.
static int holders, host_threads;

// An OpenBLAS that is built on OpenMP takes its count from the calling thread's OpenMP setting, and changes that too.
// These are NULL unless OpenMP is loaded.
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int count);

// Sets the calling thread's count, and returns what it was.
static int swap_openmp_threads(int count) {
    if (!omp_get_max_threads || !omp_set_num_threads) return 0;
    int before = omp_get_max_threads();
    omp_set_num_threads(count);
    return before;
}

static void set_blas_threads(int count) {
    int callers = swap_openmp_threads(1);
    openblas_set_num_threads(count);
    swap_openmp_threads(callers);
}

static void hold_threads(void) {
    sn_lock(SN_LOCK_OPENBLAS);
    if (holders++ == 0) {
        host_threads = openblas_get_num_threads();
        if (host_threads > 1) set_blas_threads(1);
    }
    sn_unlock(SN_LOCK_OPENBLAS);
}

static void release_threads(void) {
    sn_lock(SN_LOCK_OPENBLAS);
    if (--holders == 0 && host_threads > 1) set_blas_threads(host_threads);
    sn_unlock(SN_LOCK_OPENBLAS);
}

// The threads that held it do not exist in a forked child.
static void forget_holders(void) {
    if (holders > 0 && host_threads > 1) set_blas_threads(host_threads);
    holders = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_holders);
}

// A block of an operand. A vector is a matrix of one column or one row.
typedef struct block {
    void *data;
    bool by_columns;
    blasint step;
} block;

typedef struct job {
    sn_product product;
    void *const *buffers;
    double alpha, beta;
    int64_t height, width, row_blocks, column_blocks; // how the result is cut
    char *room;                                       // a block for each thread, if the result is packed
} job;

static block block_at(const job *run, const sn_matrix *matrix, int64_t batch, int64_t row, int64_t column) {
    int64_t within = matrix->by_columns ? column * matrix->step + row : row * matrix->step + column;
    int64_t offset = matrix->offset + batch * matrix->batch_step + within;
    char *data = (char *)run->buffers[matrix->buffer] + offset * (int64_t)sn_element_size(run->product.dtype);
    return (block){data, matrix->by_columns, (blasint)matrix->step};
}

static enum CBLAS_ORDER order_of(block matrix) {
    return matrix.by_columns ? CblasColMajor : CblasRowMajor;
}

static enum CBLAS_TRANSPOSE relative_to(block c, block operand) {
    return operand.by_columns == c.by_columns ? CblasNoTrans : CblasTrans;
}

static void gemm(const job *run, blasint m, blasint n, block a, block b, block c) {
    const blasint k = (blasint)run->product.k;
    if (run->product.dtype == SN_F32)
        cblas_sgemm(order_of(c), relative_to(c, a), relative_to(c, b), m, n, k, (float)run->alpha, a.data, a.step,
                    b.data, b.step, (float)run->beta, c.data, c.step);
    else
        cblas_dgemm(order_of(c), relative_to(c, a), relative_to(c, b), m, n, k, run->alpha, a.data, a.step, b.data,
                    b.step, run->beta, c.data, c.step);
}

static bool scales_out_of_range(const job *run, block vector, int64_t length) {
    return sn_scales_out_of_range(vector.data, length, vector.step, run->product.dtype == SN_F32, run->alpha);
}

static void gemv(const job *run, blasint m, block a, block b, block c) {
    const blasint k = (blasint)run->product.k;
    if (scales_out_of_range(run, b, k))
        gemm(run, m, 1, a, (block){b.data, false, b.step}, (block){c.data, false, c.step});
    else if (run->product.dtype == SN_F32)
        cblas_sgemv(order_of(a), CblasNoTrans, m, k, (float)run->alpha, a.data, a.step, b.data, b.step,
                    (float)run->beta, c.data, c.step);
    else
        cblas_dgemv(order_of(a), CblasNoTrans, m, k, run->alpha, a.data, a.step, b.data, b.step, run->beta, c.data,
                    c.step);
}

static bool has_zero(const job *run, block vector, int64_t length) {
    for (int64_t i = 0; i < length * vector.step; i += vector.step)
        if (sn_get_real(vector.data, i, run->product.dtype == SN_F32) == 0) return true;
    return false;
}

// ger has no beta, and some of its kernels skip a line whose factor is 0, which would lose a NaN. gemm does neither.
static void ger(const job *run, blasint m, blasint n, block a, block b, block c) {
    if (run->beta == 0 || (c.by_columns ? has_zero(run, b, n) : has_zero(run, a, m)) ||
        scales_out_of_range(run, a, m) || scales_out_of_range(run, b, n))
        gemm(run, m, n, a, b, c);
    else if (run->product.dtype == SN_F32)
        cblas_sger(order_of(c), m, n, (float)run->alpha, a.data, a.step, b.data, b.step, c.data, c.step);
    else
        cblas_dger(order_of(c), m, n, run->alpha, a.data, a.step, b.data, b.step, c.data, c.step);
}

static void run_block(void *context, int64_t part, __attribute__((unused)) int thread) {
    const job *run = context;
    const sn_product *product = &run->product;
    const int64_t batch = part / run->column_blocks / run->row_blocks;
    const int64_t row = part / run->column_blocks % run->row_blocks * run->height;
    const int64_t column = part % run->column_blocks * run->width;
    const blasint m = (blasint)sn_least(run->height, product->m - row);
    const blasint n = (blasint)sn_least(run->width, product->n - column);
    const block a = block_at(run, &product->a, batch, row, 0), b = block_at(run, &product->b, batch, 0, column);
    const block c = block_at(run, &product->c, batch, row, column);
    const int callers = swap_openmp_threads(1);
    if (product->routine == SN_GEMM)
        gemm(run, m, n, a, b, c);
    else if (product->routine == SN_GEMV)
        gemv(run, m, a, b, c);
    else
        ger(run, m, n, a, b, c);
    swap_openmp_threads(callers);
}

static double work_of(const sn_product *product) {
    return (double)product->m * (double)product->n * (double)product->k;
}

// Whether b is a's transpose, and the product is large enough to gain from that.
static bool repays_syrk(const job *run) {
    const sn_product *product = &run->product;
    if (product->k < SYMMETRIC_DEPTH || work_of(product) < SYMMETRIC_WORK) return false;
    const block a = block_at(run, &product->a, 0, 0, 0), b = block_at(run, &product->b, 0, 0, 0);
    return product->m == product->n && a.data == b.data && a.by_columns != b.by_columns && a.step == b.step &&
           product->a.batch_step == product->b.batch_step;
}

// Copies `rows` by `columns` elements of the result to their mirror image.
static void mirror(const job *run, int64_t batch, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const int size = (int)sn_element_size(run->product.dtype);
    const block from = block_at(run, &run->product.c, batch, row, column);
    // NOLINTNEXTLINE(readability-suspicious-call-argument)
    char *to = block_at(run, &run->product.c, batch, column, row).data;
    const int64_t step = (int64_t)from.step * size;
    sn_cpu_copy_block(to, step, (sn_cpu_strided){from.data, size, step, NULL}, size, from.by_columns ? rows : columns,
                      from.by_columns ? columns : rows);
}

static void syrk(const job *run, blasint n, block a, block c) {
    const blasint k = (blasint)run->product.k;
    if (run->product.dtype == SN_F32)
        cblas_ssyrk(order_of(c), CblasLower, relative_to(c, a), n, k, (float)run->alpha, a.data, a.step,
                    (float)run->beta, c.data, c.step);
    else
        cblas_dsyrk(order_of(c), CblasLower, relative_to(c, a), n, k, run->alpha, a.data, a.step, run->beta, c.data,
                    c.step);
}

// Finds where a square block on or below the diagonal starts. Those on it, which may be half the work, come last.
static void find_in_triangle(const job *run, int64_t number, int64_t *row, int64_t *column) {
    int64_t below = run->row_blocks - 1;
    for (; number >= run->row_blocks - below; below--) number -= run->row_blocks - below;
    *row = (number + below) * run->height;
    *column = number * run->height;
}

// Computes such a block of a symmetric product, and mirrors it.
static void run_symmetric_block(void *context, int64_t part, __attribute__((unused)) int thread) {
    const job *run = context;
    const sn_product *product = &run->product;
    const int64_t batch = part % product->batches;
    int64_t row, column;
    find_in_triangle(run, part / product->batches, &row, &column);
    const bool below = row > column;
    const blasint m = (blasint)sn_least(run->height, product->m - row);
    const block a = block_at(run, &product->a, batch, row, 0), c = block_at(run, &product->c, batch, row, column);
    const int callers = swap_openmp_threads(1);
    if (below)
        gemm(run, m, (blasint)run->height, a, block_at(run, &product->b, batch, 0, column), c);
    else
        syrk(run, m, a, c);
    swap_openmp_threads(callers);
    if (below) {
        mirror(run, batch, row, column, m, run->height);
        return;
    }
    for (int64_t strip = row; strip < row + m; strip += BLOCK_UNIT) {
        const int64_t rows = sn_least(BLOCK_UNIT, row + m - strip);
        if (strip > row) mirror(run, batch, strip, row, rows, strip - row);
        for (int64_t i = 1; i < rows; i++) mirror(run, batch, strip + i, strip, 1, i);
    }
}

// Copies what a packed result stores of a block to the block's rows, or back.
static void move_packed(const job *run, block rows, int64_t row, int64_t column, bool is_back) {
    const sn_matrix *c = &run->product.c;
    const int64_t size = (int64_t)sn_element_size(run->product.dtype),
                  end = sn_least(row + run->height, run->product.m);
    for (char *whole = rows.data; row < end; row++, whole += rows.step * size) {
        char *packed = (char *)run->buffers[c->buffer] + (c->offset + sn_packed_count(row) + column) * size;
        memcpy(is_back ? packed : whole, is_back ? whole : packed, sn_least(row + 1 - column, run->height) * size);
    }
}

static int64_t room_bytes(const job *run) {
    return run->height * run->height * (int64_t)sn_element_size(run->product.dtype);
}

// Computes such a block of a packed result.
static void run_packed_block(void *context, int64_t part, int thread) {
    const job *run = context;
    const sn_product *product = &run->product;
    int64_t row, column;
    find_in_triangle(run, part, &row, &column);
    const blasint m = (blasint)sn_least(run->height, product->m - row), n = row > column ? (blasint)run->height : m;
    const block a = block_at(run, &product->a, 0, row, 0), b = block_at(run, &product->b, 0, 0, column);
    const block c = {run->room + thread * room_bytes(run), false, (blasint)run->height};
    if (run->beta != 0 && row == column) memset(c.data, 0, room_bytes(run));
    if (run->beta != 0) move_packed(run, c, row, column, false);
    const int callers = swap_openmp_threads(1);
    if (row == column && repays_syrk(run))
        syrk(run, m, a, c);
    else
        gemm(run, m, n, a, b, c);
    swap_openmp_threads(callers);
    move_packed(run, c, row, column, true);
}

// Cuts a triangle of the result into about as much work for each of `blocks` threads, and returns the number of blocks.
static int64_t cut_triangle(job *run, int64_t blocks) {
    int64_t side = 1;
    while (blocks > 1 && side * side < 2 * blocks) side++;
    if (run->product.c.layout != SN_DENSE) side = sn_most(side, sn_pieces(run->product.m, PACKED_BLOCK));
    run->height = sn_padded(sn_pieces(run->product.m, side), BLOCK_UNIT);
    run->row_blocks = sn_pieces(run->product.m, run->height);
    return run->row_blocks * (run->row_blocks + 1) / 2;
}

// Cuts the result into at most `blocks` blocks that are as nearly square as can be, since each packs its own operands.
static int64_t cut_result(job *run, int64_t blocks) {
    const int64_t m = run->product.m, n = run->product.n;
    run->height = m;
    run->width = n;
    for (int64_t down = 1; down <= blocks && blocks > 1; down++) {
        const int64_t height = sn_least(m, sn_padded(sn_pieces(m, down), BLOCK_UNIT));
        const int64_t width = sn_least(n, sn_padded(sn_pieces(n, blocks / down), BLOCK_UNIT));
        // Packing a row or a column costs about as much as computing this many more.
        const int64_t packing = 32;
        if ((height + packing) * (width + packing) > (run->height + packing) * (run->width + packing)) continue;
        run->height = height;
        run->width = width;
    }
    run->row_blocks = sn_pieces(m, run->height);
    run->column_blocks = sn_pieces(n, run->width);
    return run->row_blocks * run->column_blocks;
}

static sn_status run_product(const sn_product *product, __attribute__((unused)) sn_device device, void *const *buffers,
                             double alpha, double beta) {
    if (product->routine >= SN_SPMV) {
        hold_threads();
        const int callers = swap_openmp_threads(1);
        sn_openblas_packed(product, buffers, alpha, beta);
        swap_openmp_threads(callers);
        release_threads();
        return SN_OK;
    }
    job run = {.product = *product, .buffers = buffers, .alpha = alpha, .beta = beta};
    if (product->routine == SN_GEMV) run.product.b.by_columns = run.product.c.by_columns = false;
    if (product->routine == SN_GER) {
        run.product.a.by_columns = false;
        run.product.b.by_columns = true;
    }
    const double work = work_of(product);
    const double shares =
        work * (double)product->batches / (product->routine == SN_GEMM ? THREAD_GEMM_WORK : THREAD_VECTOR_WORK);
    const int threads = shares < 2 ? 1 : shares < sn_threads() ? (int)shares : sn_threads();
    const bool packs = product->c.layout != SN_DENSE, halves = packs || (beta == 0 && repays_syrk(&run));
    const int64_t blocks = product->batches >= INT64_C(4) * threads ? 1 : threads;
    const int64_t parts = product->batches * (halves ? cut_triangle(&run, blocks) : cut_result(&run, blocks));

    if (packs) run.room = sn_cpu_workspace((size_t)(threads * room_bytes(&run)));
    if (packs && !run.room) return sn_fail_memory();

    if (work >= UNTHREADED_WORK) hold_threads();
    sn_cpu_parallel((int)sn_least(threads, parts), parts,
                    packs    ? run_packed_block
                    : halves ? run_symmetric_block
                             : run_block,
                    &run);
    if (work >= UNTHREADED_WORK) release_threads();
    return SN_OK;
}

static sn_status open_library(__attribute__((unused)) sn_device device) {
    return SN_OK;
}

static void print_info(FILE *out) {
    fprintf(out, "CPU BLAS: %s\n", openblas_get_config());
}

const sn_blas sn_openblas = {.open = open_library, .run = run_product, .print_info = print_info};
