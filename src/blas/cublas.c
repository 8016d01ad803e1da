// Products by cuBLAS, which is loaded on first use. Each thread has a handle for each GPU.
#include <cublas_v2.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/holdings.h"
#include "base/locks.h"
#include "blas/cublaslt.h"
#include "cuda/queue.h"

#define FUNCTIONS(X) \
    X(cublasCreate) \
    X(cublasDestroy) \
    X(cublasDgemv) \
    X(cublasDger) \
    X(cublasGemmEx) \
    X(cublasGemmStridedBatchedEx) \
    X(cublasGetProperty) \
    X(cublasGetStatusString) \
    X(cublasSetMathMode) \
    X(cublasSetStream) \
    X(cublasSetWorkspace) \
    X(cublasSgemv) \
    X(cublasSger)

// What NVIDIA recommends for Hopper.
enum { WORKSPACE_BYTES = 32 << 20 };

typedef struct session {
    sn_device device;
    cublasHandle_t handle;
    CUstream stream; // what the handle is set to
    CUdeviceptr workspace;
    struct session *next;
} session;

static struct { FUNCTIONS(SN_SYMBOL_MEMBER) } blas;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Thread_local session *sessions;
static session *spare_sessions;
static bool loaded;
static char problem[SN_PROBLEM_BYTES];

// Destroying a handle waits for the whole GPU, so a thread that ends leaves its own for later threads.
static void leave_sessions(void *state) {
    session **first = state;
    sn_lock(SN_LOCK_LEFTOVERS);
    while (*first) {
        session *left = *first;
        *first = left->next;
        left->next = spare_sessions;
        left->workspace = 0;
        spare_sessions = left;
    }
    sn_unlock(SN_LOCK_LEFTOVERS);
}

static session *take_spare_session(sn_device device) {
    sn_lock(SN_LOCK_LEFTOVERS);
    session **link = &spare_sessions;
    while (*link && (*link)->device != device) link = &(*link)->next;
    session *taken = *link;
    if (taken) *link = taken->next;
    sn_unlock(SN_LOCK_LEFTOVERS);
    return taken;
}

static void end_spare_sessions(void) {
    while (spare_sessions) {
        session *ended = take_spare_session(spare_sessions->device);
        const sn_gpu *gpu;
        bool pushed;
        if (sn_gpu_open(ended->device, &gpu) == SN_OK && sn_gpu_push(gpu, &pushed) == SN_OK) {
            blas.cublasDestroy(ended->handle);
            sn_gpu_pop(pushed);
        }
        free(ended);
    }
}

static void load_cublas(void) {
    static const char *const names[] = {FUNCTIONS(SN_SYMBOL_NAME) NULL};
    loaded = sn_load_symbols("libcublas.so." SN_TEXT_(CUBLAS_VER_MAJOR), names, &blas, problem);
}

static sn_status check(cublasStatus_t result) {
    if (result == CUBLAS_STATUS_SUCCESS) return SN_OK;
    if (result == CUBLAS_STATUS_ALLOC_FAILED) return sn_fail(SN_ERR_MEMORY, NULL, "cuBLAS ran out of memory");
    return sn_fail(SN_ERR_BACKEND, NULL, "cuBLAS failed: %s", blas.cublasGetStatusString(result));
}

static sn_status make_session(sn_device device, session **made) {
    session *fresh = malloc(sizeof *fresh);
    if (!fresh) return sn_fail_memory();
    *fresh = (session){.device = device};
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    cublasStatus_t result = blas.cublasCreate(&fresh->handle);
    sn_driver_end_setup(mode);
    if (result != CUBLAS_STATUS_SUCCESS) {
        free(fresh);
        return check(result);
    }
    // TF32 is off by default. Without this flag, split sums of f16 and bf16 may be added in those types.
    blas.cublasSetMathMode(fresh->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    *made = fresh;
    return SN_OK;
}

// The device's context must be current.
static sn_status find_session(sn_device device, session **found) {
    pthread_once(&once, load_cublas);
    if (!loaded) return sn_fail(SN_ERR_BACKEND, NULL, "cuBLAS cannot be loaded: %s", problem);
    // cuBLAS brings it along anyway. A failure is found here before a plan's first step.
    SN_TRY(sn_cublaslt_load());
    for (*found = sessions; *found; *found = (*found)->next)
        if ((*found)->device == device) return SN_OK;

    session *added = take_spare_session(device);
    if (!added) SN_TRY(make_session(device, &added));
    added->next = sessions;
    *found = sessions = added;
    sn_hold(SN_HOLDING_CUBLAS, leave_sessions, &sessions);
    return SN_OK;
}

static sn_status open_cublas(sn_device device) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    session *unused;
    sn_status status = find_session(device, &unused);
    sn_queue_leave(&scope);
    return status;
}

// One product's arguments.
typedef struct call {
    const sn_product *product;
    cublasHandle_t handle;
    void *a, *b, *c;
    sn_value alpha, beta;
} call;

static void *address_of(const sn_matrix *matrix, sn_dtype dtype, void *const *buffers) {
    return (char *)buffers[matrix->buffer] + matrix->offset * (int64_t)sn_dtype_size(dtype);
}

static cudaDataType type_of(sn_dtype dtype) {
    static const cudaDataType types[] = {
        [SN_F16] = CUDA_R_16F, [SN_BF16] = CUDA_R_16BF, [SN_F32] = CUDA_R_32F, [SN_F64] = CUDA_R_64F};
    return types[dtype];
}

// cuBLAS stores by columns. A result stored by rows is the transposed one, b.T @ a.T.
static sn_column_gemm by_columns(const call *c) {
    const sn_product *p = c->product;
    bool swap = !p->c.by_columns;
    struct sn_column_operand a = {c->a, p->a.by_columns == swap ? CUBLAS_OP_T : CUBLAS_OP_N, (int)p->a.step};
    struct sn_column_operand b = {c->b, p->b.by_columns == swap ? CUBLAS_OP_T : CUBLAS_OP_N, (int)p->b.step};
    return (sn_column_gemm){.m = (int)(swap ? p->n : p->m),
                            .n = (int)(swap ? p->m : p->n),
                            .k = (int)p->k,
                            .left = swap ? b : a,
                            .right = swap ? a : b,
                            .c = c->c,
                            .c_step = (int)p->c.step,
                            .type = type_of(p->dtype),
                            .result_type = type_of(p->result_dtype)};
}

static cublasStatus_t gemm(const call *c) {
    const sn_product *p = c->product;
    sn_column_gemm g = by_columns(c);
    cublasComputeType_t compute = p->dtype == SN_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    if (p->dtype == SN_F32 && p->tf32) compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    if (p->batches == 1)
        return blas.cublasGemmEx(c->handle, g.left.op, g.right.op, g.m, g.n, g.k, &c->alpha, g.left.data, g.type,
                                 g.left.step, g.right.data, g.type, g.right.step, &c->beta, g.c, g.result_type,
                                 g.c_step, compute, CUBLAS_GEMM_DEFAULT);
    const sn_matrix *left = p->c.by_columns ? &p->a : &p->b, *right = p->c.by_columns ? &p->b : &p->a;
    return blas.cublasGemmStridedBatchedEx(c->handle, g.left.op, g.right.op, g.m, g.n, g.k, &c->alpha, g.left.data,
                                           g.type, g.left.step, left->batch_step, g.right.data, g.type, g.right.step,
                                           right->batch_step, &c->beta, g.c, g.result_type, g.c_step, p->c.batch_step,
                                           (int)p->batches, compute, CUBLAS_GEMM_DEFAULT);
}

static sn_status layer(const call *c, const session *own, void *const *buffers) {
    const sn_product *p = c->product;
    // A cuBLAS handle is also one of cuBLASLt's.
    sn_cublaslt_site site = {(cublasLtHandle_t)own->handle, own->stream, (void *)(uintptr_t)own->workspace,
                             WORKSPACE_BYTES};
    sn_column_gemm g = by_columns(c);
    return check(
        sn_cublaslt_run(&site, &g, p->has_bias ? address_of(&p->bias, p->dtype, buffers) : NULL, p->rectifies));
}

static cublasStatus_t gemv(const call *c) {
    const sn_product *p = c->product;
    cublasOperation_t op = p->a.by_columns ? CUBLAS_OP_N : CUBLAS_OP_T;
    int rows = (int)(p->a.by_columns ? p->m : p->k), columns = (int)(p->a.by_columns ? p->k : p->m);
    if (p->dtype == SN_F32)
        return blas.cublasSgemv(c->handle, op, rows, columns, &c->alpha.f32, c->a, (int)p->a.step, c->b, (int)p->b.step,
                                &c->beta.f32, c->c, (int)p->c.step);
    return blas.cublasDgemv(c->handle, op, rows, columns, &c->alpha.f64, c->a, (int)p->a.step, c->b, (int)p->b.step,
                            &c->beta.f64, c->c, (int)p->c.step);
}

static cublasStatus_t ger(const call *c) {
    const sn_product *p = c->product;
    bool swap = !p->c.by_columns;
    int m = (int)(swap ? p->n : p->m), n = (int)(swap ? p->m : p->n);
    int x_step = (int)(swap ? p->b.step : p->a.step), y_step = (int)(swap ? p->a.step : p->b.step);
    const void *x = swap ? c->b : c->a, *y = swap ? c->a : c->b;
    if (p->dtype == SN_F32)
        return blas.cublasSger(c->handle, m, n, &c->alpha.f32, x, x_step, y, y_step, c->c, (int)p->c.step);
    return blas.cublasDger(c->handle, m, n, &c->alpha.f64, x, x_step, y, y_step, c->c, (int)p->c.step);
}

// Setting the stream discards the workspace. Each queue has its own, which repeatable results need.
static sn_status bind_queue(session *own, sn_queue *queue) {
    CUdeviceptr workspace;
    SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_BLAS, WORKSPACE_BYTES, &workspace));
    if (own->stream == queue->stream && own->workspace == workspace) return SN_OK;
    own->workspace = 0;
    SN_TRY(check(blas.cublasSetStream(own->handle, queue->stream)));
    SN_TRY(check(blas.cublasSetWorkspace(own->handle, (void *)(uintptr_t)workspace, WORKSPACE_BYTES)));
    own->stream = queue->stream;
    own->workspace = workspace;
    return SN_OK;
}

static sn_value scale_of(double value, sn_dtype dtype) {
    return dtype == SN_F64 ? (sn_value){.f64 = value} : (sn_value){.f32 = (float)value};
}

static sn_status multiply(sn_queue *queue, const sn_product *product, void *const *buffers, double alpha, double beta) {
    session *own;
    SN_TRY(find_session(queue->device, &own));
    SN_TRY(bind_queue(own, queue));
    call arguments = {
        .product = product,
        .handle = own->handle,
        .a = address_of(&product->a, product->dtype, buffers),
        .b = address_of(&product->b, product->dtype, buffers),
        .c = address_of(&product->c, product->result_dtype, buffers),
        .alpha = scale_of(alpha, product->dtype),
        .beta = scale_of(beta, product->dtype),
    };
    if (sn_is_layer(product)) return layer(&arguments, own, buffers);
    if (product->routine == SN_GEMV) return check(gemv(&arguments));
    if (product->routine == SN_GEMM) return check(gemm(&arguments));
    if (beta != 0) return check(ger(&arguments));
    // ger can only add. To gemm, the two vectors are a matrix of one column and a matrix of one row.
    sn_product outer = *product;
    outer.a.by_columns = false;
    outer.b.by_columns = true;
    arguments.product = &outer;
    return check(gemm(&arguments));
}

static sn_status run_product(const sn_product *product, sn_device device, void *const *buffers, double alpha,
                             double beta) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    sn_status status = multiply(scope.queue, product, buffers, alpha, beta);
    sn_queue_return(scope.queue, SN_WORKSPACE_BLAS);
    sn_queue_leave(&scope);
    return status;
}

static void print_info(FILE *out) {
    pthread_once(&once, load_cublas);
    if (!loaded) {
        fprintf(out, "cublas: not available: %s\n", problem);
        return;
    }
    int major = 0, minor = 0;
    blas.cublasGetProperty(MAJOR_VERSION, &major);
    blas.cublasGetProperty(MINOR_VERSION, &minor);
    fprintf(out, "cublas: %d.%d\n", major, minor);
}

const sn_blas sn_cublas = {.open = open_cublas,
                           .run = run_product,
                           .takes_layer = sn_cublaslt_takes,
                           .print_info = print_info,
                           .clean_up = end_spare_sessions};
