// A small convolutional network that reads digits: 3x3 filters, ReLU, 2x2 max pooling and a dense layer. The
// convolution is a matrix product with the images' patches.
//
//     convnet [PIXELS.npy LABELS.npy]
#include "digits.h"

enum { FILTERS = 16, WINDOW = 3 * 3, FEATURES = FILTERS * 4 * 4, BATCH = 32, STEPS = 600 };

#define FORWARD \
    "patches = patch2col(pad_image(X.reshape((-1, 1, 8, 8)), 1, 1), 3, 3, 1)\n" \
    "maps = relu(K @ patches + a[:, None]).reshape((len(K), -1, 8, 8)).swapaxes(0, 1)\n" \
    "pooled = max_pool(maps, 2, 2, 2)\n" \
    "features = pooled.reshape((len(X), -1))\n" \
    "scores = features @ W + b\n"

#define BACKWARD \
    "e = (softmax(scores, axis=1) - Y) / len(X)\n" \
    "dpooled = (e @ W.T).reshape((len(X), -1, 4, 4))\n" \
    "dmaps = max_unpool(maps, pooled, dpooled, 2, 2, 2) * (maps > 0)\n" \
    "dcolumns = dmaps.swapaxes(0, 1).reshape((len(K), -1))\n" \
    "W -= rate * (features.T @ e); b -= rate * sum(e, axis=0)\n" \
    "K -= rate * (dcolumns @ patches.T); a -= rate * sum(dcolumns, axis=1)\n"

int main(int argc, char **argv) {
    sn_device device = example_device();
    digits training, test, batch = new_digits(device, BATCH);
    load_digits(&training, &test, device, argc, argv);
    sn_tensor scores = sn_new_like(test.Y);

    sn_tensor K = sn_new(device, SN_F32, FILTERS, WINDOW), a = sn_new(device, SN_F32, FILTERS);
    sn_tensor W = sn_new(device, SN_F32, FEATURES, CLASSES), b = sn_new(device, SN_F32, CLASSES);
    must(sn_formula("K = normal(4, 0) * sqrt(2 / 9); W = normal(5, 0) / sqrt(len(W))", K, W));

    const double rate = 0.2;
    for (int64_t step = 1; step <= STEPS; step++) {
        draw_batch(batch, training, step * BATCH);
        must(sn_formula(FORWARD BACKWARD, batch.X, batch.Y, K, a, W, b, rate));
        if (step % 100 == 0) {
            must(sn_formula(FORWARD, scores, test.X, K, a, W, b));
            report_scores(scores, test);
        }
    }

    sn_free_all(&training.X, &training.Y, &test.X, &test.Y, &batch.X, &batch.Y, &scores, &K, &a, &W, &b);
    return 0;
}
