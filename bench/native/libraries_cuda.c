// The floors on the GPU: cuBLAS, the driver's copy, and a bare launch of Sinter's own kernel. All use the default
// stream, as a plain call of Sinter does.
#include "libraries.h"

#include <cublas_v2.h>
#include <cuda.h>

#include "cuda/symbols.h"

#define DRIVER(F) \
    F(cuDeviceGetName) \
    F(cuDriverGetVersion) \
    F(cuGraphDestroy) \
    F(cuGraphGetNodes) \
    F(cuGraphKernelNodeGetAttribute) \
    F(cuGraphKernelNodeGetParams) \
    F(cuGraphNodeGetType) \
    F(cuLaunchKernelEx) \
    F(cuMemcpyDtoDAsync) \
    F(cuStreamBeginCapture) \
    F(cuStreamCreate) \
    F(cuStreamEndCapture)
static struct { DRIVER(SN_SYMBOL_MEMBER) } driver;

#define CUBLAS(F) \
    F(cublasCreate) F(cublasDgemv) F(cublasDger) F(cublasGemmEx) F(cublasSetWorkspace) F(cublasSgemv) F(cublasSger)
static struct { CUBLAS(SN_SYMBOL_MEMBER) } blas;
static cublasHandle_t handle;

// The driver and cuBLAS both give 0 for success.
#define CUDA_TRY(call) \
    do { \
        int code_ = (int)(call); \
        if (code_ != 0) return bench_fail("error %d from %s", code_, #call); \
    } while (0)

// At run time, as in Sinter, so that one build runs with and without a GPU.
static sn_status load(const char *soname, const char *const *names, void *table) {
    char problem[SN_PROBLEM_BYTES];
    return sn_load_symbols(soname, names, table, problem) ? SN_OK : bench_fail("%s", problem);
}

static sn_status open_driver(void) {
    return load("libcuda.so.1", (const char *const[]){DRIVER(SN_SYMBOL_NAME) NULL}, &driver);
}

// Sinter has made the device's context current by now.
static sn_status open_cublas(int threads) {
    (void)threads;
    if (handle) return SN_OK;
    BENCH_TRY(open_driver());
    const char *const names[] = {CUBLAS(SN_SYMBOL_NAME) NULL};
    BENCH_TRY(load("libcublas.so." SN_TEXT_(CUBLAS_VER_MAJOR), names, &blas));
    CUDA_TRY(blas.cublasCreate(&handle));
    // The size that cuBLAS recommends for Hopper. It lasts as long as the process.
    sn_tensor workspace = sn_empty(SN_CUDA, SN_U8, 32 << 20);
    BENCH_TRY(sn_check(workspace));
    CUDA_TRY(blas.cublasSetWorkspace(handle, workspace.data, (size_t)sn_count(workspace)));
    return SN_OK;
}

static const float one_f32 = 1, zero_f32 = 0;
static const double one_f64 = 1, zero_f64 = 0;

// cuBLAS is column-major, so it computes the transpose of c.
static cublasStatus_t gemm(const bench_product *p) {
    static const cudaDataType types[] = {
        [SN_F16] = CUDA_R_16F, [SN_BF16] = CUDA_R_16BF, [SN_F32] = CUDA_R_32F, [SN_F64] = CUDA_R_64F};
    cudaDataType type = types[p->dtype];
    bool is_f64 = p->dtype == SN_F64;
    const void *one = is_f64 ? (const void *)&one_f64 : &one_f32, *zero = is_f64 ? (const void *)&zero_f64 : &zero_f32;
    return blas.cublasGemmEx(handle, p->transposes_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                             p->transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N, p->n, p->m, p->k, one, p->b, type,
                             p->transposes_b ? p->k : p->n, p->a, type, p->transposes_a ? p->m : p->k, zero, p->c, type,
                             p->n, is_f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

static cublasStatus_t gemv(const bench_product *p) {
    if (p->dtype == SN_F32)
        return blas.cublasSgemv(handle, CUBLAS_OP_T, p->n, p->m, &one_f32, p->a, p->n, p->b, 1, &zero_f32, p->c, 1);
    return blas.cublasDgemv(handle, CUBLAS_OP_T, p->n, p->m, &one_f64, p->a, p->n, p->b, 1, &zero_f64, p->c, 1);
}

static cublasStatus_t ger(const bench_product *p) {
    float alpha = (float)p->alpha;
    if (p->dtype == SN_F32) return blas.cublasSger(handle, p->n, p->m, &alpha, p->b, 1, p->a, 1, p->c, p->n);
    return blas.cublasDger(handle, p->n, p->m, &p->alpha, p->b, 1, p->a, 1, p->c, p->n);
}

static sn_status multiply(const bench_product *p) {
    switch (p->routine) {
    case BENCH_GEMM: CUDA_TRY(gemm(p)); break;
    case BENCH_GEMV: CUDA_TRY(gemv(p)); break;
    case BENCH_GER: CUDA_TRY(ger(p)); break;
    }
    return SN_OK;
}

static sn_status copy(void *to, const void *from, size_t bytes) {
    CUDA_TRY(driver.cuMemcpyDtoDAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, NULL));
    return SN_OK;
}

static void print_version(FILE *out) {
    char name[128] = "";
    int version = 0;
    driver.cuDeviceGetName(name, sizeof name, 0);
    driver.cuDriverGetVersion(&version);
    fprintf(out, "%s, CUDA %d.%d", name, version / 1000, version % 1000 / 10);
}

const bench_libraries bench_cuda_libraries = {open_cublas, multiply, copy, print_version};

// The graph owns the kernel's arguments.
static CUgraph graph;
static CUDA_KERNEL_NODE_PARAMS kernel;
static CUlaunchAttribute attributes[3]; // the recorded ones, then the one for dependent launch
static unsigned attribute_count;

// The default stream cannot be captured.
static sn_status capture(bench_call call, const bench_case *operands) {
    static CUstream stream;
    if (!stream) CUDA_TRY(driver.cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    if (graph) CUDA_TRY(driver.cuGraphDestroy(graph));
    graph = NULL;

    sn_set_stream(stream);
    BENCH_TRY(call(operands)); // the first call on a stream may allocate
    BENCH_TRY(sn_sync());
    CUDA_TRY(driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    sn_status status = call(operands);
    CUDA_TRY(driver.cuStreamEndCapture(stream, &graph));
    return status;
}

static sn_status record_attributes(CUgraphNode node) {
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    CUDA_TRY(driver.cuGraphKernelNodeGetAttribute(node, cluster.id, &cluster.value));
    CUDA_TRY(driver.cuGraphKernelNodeGetAttribute(node, cooperative.id, &cooperative.value));
    attribute_count = 0;
    if (cluster.value.clusterDim.x > 0) attributes[attribute_count++] = cluster;
    if (cooperative.value.cooperative) attributes[attribute_count++] = cooperative;
    attributes[attribute_count] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                      .value.programmaticStreamSerializationAllowed = 1};
    return SN_OK;
}

sn_status bench_record_launch(bench_call call, const bench_case *operands, bool *is_recorded) {
    *is_recorded = false;
    BENCH_TRY(open_driver());
    sn_status status = capture(call, operands);
    sn_set_stream(NULL);
    BENCH_TRY(status);

    CUgraphNode nodes[2];
    size_t count = 2;
    CUgraphNodeType type;
    CUDA_TRY(driver.cuGraphGetNodes(graph, nodes, &count));
    if (count != 1) return SN_OK;
    CUDA_TRY(driver.cuGraphNodeGetType(nodes[0], &type));
    if (type != CU_GRAPH_NODE_TYPE_KERNEL) return SN_OK;
    CUDA_TRY(driver.cuGraphKernelNodeGetParams(nodes[0], &kernel));
    *is_recorded = true;
    return record_attributes(nodes[0]);
}

sn_status bench_repeat_launch(bool is_dependent) {
    CUlaunchConfig config = {
        .gridDimX = kernel.gridDimX,
        .gridDimY = kernel.gridDimY,
        .gridDimZ = kernel.gridDimZ,
        .blockDimX = kernel.blockDimX,
        .blockDimY = kernel.blockDimY,
        .blockDimZ = kernel.blockDimZ,
        .sharedMemBytes = kernel.sharedMemBytes,
        .attrs = attributes,
        .numAttrs = attribute_count + is_dependent,
    };
    CUfunction function = kernel.func ? kernel.func : (CUfunction)kernel.kern;
    CUDA_TRY(driver.cuLaunchKernelEx(&config, function, kernel.kernelParams, kernel.extra));
    return SN_OK;
}
