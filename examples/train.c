// Trains the network of network.h to read digits.
//
//     train [PIXELS.npy LABELS.npy]
#include "digits.h"
#include "network.h"

enum { HIDDEN = 128, BATCH = 128, STEPS = 600 };

int main(int argc, char **argv) {
    sn_device device = example_device();
    digits training, test, batch = new_digits(device, BATCH);
    load_digits(&training, &test, device, argc, argv);
    sn_tensor scores = sn_new_like(test.Y);

    network net = {.inputs = PIXELS, .hidden = HIDDEN, .classes = CLASSES, .rate = 0.003};
    must(network_start(&net, device));
    for (int64_t step = 1; step <= STEPS; step++) {
        draw_batch(batch, training, step * BATCH);
        must(network_step(&net, batch.X, batch.Y));
        if (step % 100 == 0) {
            must(network_predict(&net, scores, test.X));
            report_scores(scores, test);
        }
    }

    network_free(&net);
    sn_free_all(&training.X, &training.Y, &test.X, &test.Y, &batch.X, &batch.Y, &scores);
    return 0;
}
