// train.c across processes. Each computes the gradient for its share of a batch, and all apply the mean. MPI averages
// it on the CPU. If every process has a GPU of its own, NCCL does, on the stream that Sinter's kernels are on.
//
//     mpiexec -n 2 train_parallel [PIXELS.npy LABELS.npy]
#include <mpi.h>

#include "digits.h"
#include "network.h"

enum { HIDDEN = 128, BATCH = 128, STEPS = 600 };

static int rank, ranks;

#ifdef HAVE_NCCL
#include <nccl.h>

static ncclComm_t gpus;

static void must_nccl(ncclResult_t result) {
    if (result != ncclSuccess) fail(ncclGetErrorString(result));
}

static sn_device join_gpus(void) {
    MPI_Comm host;
    int ordinal;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &ordinal);
    MPI_Comm_free(&host);
    int all_have_one = ordinal < sn_cuda_count();
    MPI_Allreduce(MPI_IN_PLACE, &all_have_one, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (!all_have_one) return SN_CPU;

    cudaStream_t stream;
    if (cudaSetDevice(ordinal) != cudaSuccess || cudaStreamCreate(&stream) != cudaSuccess) fail("cannot use the GPU");
    sn_set_stream(stream);
    ncclUniqueId id;
    if (rank == 0) must_nccl(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    must_nccl(ncclCommInitRank(&gpus, ranks, id, rank));
    return SN_CUDA_AT(ordinal);
}
#endif

static void average(sn_tensor g) {
#ifdef HAVE_NCCL
    // The stream orders this after the gradient and before the update, so nothing waits.
    if (g.device != SN_CPU) {
        must_nccl(ncclAllReduce(g.data, g.data, (size_t)sn_count(g), ncclFloat, ncclAvg, gpus, sn_stream()));
        return;
    }
#endif
    MPI_Allreduce(MPI_IN_PLACE, g.data, (int)sn_count(g), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    must(sn_div_assign(g, ranks));
}

static void train(sn_device device, int argc, char **argv) {
    int64_t share = BATCH / ranks;
    digits training, test, batch = new_digits(device, share);
    load_digits(&training, &test, device, argc, argv);
    sn_tensor scores = sn_new_like(test.Y);

    // Random numbers depend only on a seed and a position. So all start with the same weights, and their shares add up
    // to the batch that one process would draw.
    network net = {.inputs = PIXELS, .hidden = HIDDEN, .classes = CLASSES, .rate = 0.003};
    must(network_start(&net, device));
    for (int64_t step = 1; step <= STEPS; step++) {
        draw_batch(batch, training, step * BATCH + rank * share);
        must(network_gradient(&net, batch.X, batch.Y));
        average(net.g);
        must(network_update(&net));
        if (step % 100 == 0 && rank == 0) {
            must(network_predict(&net, scores, test.X));
            report_scores(scores, test);
        }
    }

    network_free(&net);
    sn_free_all(&training.X, &training.Y, &test.X, &test.Y, &batch.X, &batch.Y, &scores);
}

int main(int argc, char **argv) {
    int granted;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted); // Sinter has threads, which never call MPI
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (BATCH % ranks != 0) fail("the number of processes must divide 128");

    sn_device device = SN_CPU;
#ifdef HAVE_NCCL
    device = join_gpus();
#endif
    if (rank == 0) printf("running on the %s, processes: %d\n", device == SN_CPU ? "CPU" : "GPU", ranks);
    train(device, argc, argv);

#ifdef HAVE_NCCL
    if (device != SN_CPU) must_nccl(ncclCommDestroy(gpus));
#endif
    MPI_Finalize();
    return 0;
}
