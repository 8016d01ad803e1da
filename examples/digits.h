// Labelled 8x8 images for the networks to learn from.
#ifndef DIGITS_H
#define DIGITS_H

#include "example.h"

enum { SIDE = 8, PIXELS = SIDE * SIDE, CLASSES = 10 };

// A row of X is an image with values from 0 to 1. A row of Y has a 1 at the image's class, and 0 elsewhere.
typedef struct digits {
    sn_tensor X, Y;
} digits;

static inline digits new_digits(sn_device device, int64_t count) {
    return (digits){sn_new(device, SN_F32, count, PIXELS), sn_new(device, SN_F32, count, CLASSES)};
}

// Each class is a random picture, and each image a noisy copy of its class's.
static inline void make_up_digits(sn_tensor *pixels, sn_tensor *labels, sn_device device) {
    *pixels = sn_new(device, SN_U8, 1000, PIXELS);
    *labels = sn_new(device, SN_I32, 1000);
    must(sn_formula("pictures = 16 * uniform(1, 0, like=(10, 64))\n"
                    "labels = 10 * uniform(2, 0)\n"
                    "pixels = clip(pictures[labels] + 5*normal(3, 0), 0, 16)",
                    *pixels, *labels));
}

// Reads the files PIXELS.npy (values up to 16) and LABELS.npy that the command line names, or else makes images up.
// Every fifth image is held out for the test.
static inline void load_digits(digits *training, digits *test, sn_device device, int argc, char **argv) {
    if (argc != 1 && argc != 3) fail("give no arguments, or PIXELS.npy LABELS.npy");
    sn_tensor pixels, labels;
    if (argc == 3) {
        pixels = sn_load(argv[1], device);
        labels = sn_load(argv[2], device);
    } else {
        make_up_digits(&pixels, &labels, device);
    }
    must(sn_check(pixels));
    must(sn_check(labels));
    int64_t count = sn_count(labels);
    if (count < 5 || sn_count(pixels) != count * PIXELS) fail("there must be five labels or more, and 64 pixels each");

    *test = new_digits(device, (count + 4) / 5);
    *training = new_digits(device, count - (count + 4) / 5);
    must(sn_formula("X = pixels[::5] / 16; Y = labels[::5, None] == arange(10)", test->X, test->Y, pixels, labels));
    must(sn_formula("i = arange(len(X)); rows = i + i//4 + 1\n"
                    "X = pixels[rows] / 16; Y = labels[rows, None] == arange(10)",
                    training->X, training->Y, pixels, labels));
    sn_free_all(&pixels, &labels);
}

// Fills the batch with images picked by the random numbers from `offset` on. The batch stays at one address, so a GPU
// can replay the step that reads it as one graph.
static inline void draw_batch(digits batch, digits from, int64_t offset) {
    must(sn_formula("rows = astype(len(images) * uniform(7, offset, like=(len(X),)), i32)\n"
                    "X = images[rows]; Y = classes[rows]",
                    batch.X, batch.Y, sn_as("images", from.X), sn_as("classes", from.Y), offset));
}

// Prints how well a row of scores for each test image predicts its class.
static inline void report_scores(sn_tensor scores, digits test) {
    sn_tensor loss = sn_new(scores.device, SN_F32), accuracy = sn_new(scores.device, SN_F32);
    must(sn_formula("loss = -sum(Y * log_softmax(scores, axis=1)) / len(Y)\n"
                    "accuracy = mean(argmax(scores, axis=1) == argmax(Y, axis=1))",
                    loss, accuracy, scores, test.Y));
    printf("held-out loss %.6f, accuracy %.1f%%\n", value_of(sn_lazy(loss)), 100 * value_of(sn_lazy(accuracy)));
    sn_free_all(&loss, &accuracy);
}

#endif
