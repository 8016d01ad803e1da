// DSSM, a model that ranks documents for a query. Two towers turn sparse bags of words into vectors. A softmax over
// cosines should then pick each query's own document from among a few others.
//
//     dssm [QUERIES.mtx DOCUMENTS.mtx]      row i of one goes with row i of the other
#include "example.h"

enum { HIDDEN = 64, EMBEDDING = 32, CANDIDATES = 5, STEPS = 60 };

typedef struct tower {
    sn_tensor S;              // a sparse row of words for each text
    sn_tensor W1, b1, W2, b2; // the weights
    sn_tensor h, y, dy;       // the layers' outputs, and the loss's gradient for y
} tower;

// Each text has four random words, and four of the topic that its row decides.
static sn_tensor make_up_texts(sn_device device, int seed) {
    enum { TEXTS = 256, LENGTH = 8, WORDS = 2000 };
    int32_t rows[TEXTS * LENGTH], words[TEXTS * LENGTH];
    must(sn_formula("rows = index(rows, axis=0)\n"
                    "u = uniform(seed, 0, like=words)\n"
                    "words = where(arange(8) < 4, 2000*u, rows % 100 * 20 + 20*u)",
                    sn_as("rows", sn_wrap(rows, SN_CPU, SN_I32, TEXTS, LENGTH)),
                    sn_as("words", sn_wrap(words, SN_CPU, SN_I32, TEXTS, LENGTH)), seed));
    return sn_csr_from_triplets(SN_NO_VALUES, device, SN_F32, TEXTS, WORDS, (int64_t)TEXTS * LENGTH, rows, words);
}

static tower new_tower(sn_tensor S, int seed) {
    must(sn_check(S));
    tower t = {.S = S};
    t.W1 = sn_new(S.device, SN_F32, S.shape[1], HIDDEN);
    t.b1 = sn_new(S.device, SN_F32, HIDDEN);
    t.W2 = sn_new(S.device, SN_F32, HIDDEN, EMBEDDING);
    t.b2 = sn_new(S.device, SN_F32, EMBEDDING);
    t.h = sn_new(S.device, SN_F32, S.shape[0], HIDDEN);
    t.y = sn_new(S.device, SN_F32, S.shape[0], EMBEDDING);
    t.dy = sn_new_like(t.y);
    must(sn_formula("W1 = 0.1*normal(seed, 0); W2 = 0.1*normal(seed, size(W1))", t.W1, t.W2, seed));
    return t;
}

static void free_tower(tower *t) {
    sn_free_all(&t->S, &t->W1, &t->b1, &t->W2, &t->b2, &t->h, &t->y, &t->dy);
}

static void forward(const tower *t) {
    must(sn_formula("h = tanh(S @ W1 + b1); y = tanh(h @ W2 + b2)", t->S, t->W1, t->b1, t->W2, t->b2, t->h, t->y));
}

// Sets the loss and its gradient for both towers' outputs. A query's first candidate is its own document, and the
// others are drawn afresh for each step.
static void compare(sn_tensor loss, const tower *queries, const tower *documents, int step) {
    must(sn_formula("others = astype((len(d) - 1) * uniform(step, 0, like=(len(q), n)), i64) + 1\n"
                    "j = (arange(len(q))[:, None] + others * (arange(n) > 0)) % len(d)\n"
                    "scores = gamma * cosine(q[:, None], d[j], eps)\n"
                    "loss = -mean(log_softmax(scores, axis=1)[:, 0])\n"
                    "g = gamma * (softmax(scores, axis=1) - (arange(n) == 0)) / len(q)\n"
                    "dq = sum(cosine_grad(q[:, None], d[j], g, eps), axis=1)\n"
                    "dd = 0; dd[j] += cosine_grad(d[j], q[:, None], g, eps)",
                    loss, sn_as("q", queries->y), sn_as("dq", queries->dy), sn_as("d", documents->y),
                    sn_as("dd", documents->dy), sn_as("n", CANDIDATES), sn_as("gamma", 5), sn_as("eps", 1e-6), step));
}

static void backward(const tower *t, double rate) {
    must(sn_formula("e2 = tanh_grad(y, dy)\n"
                    "e1 = tanh_grad(h, e2 @ W2.T)\n"
                    "W2 -= rate * (h.T @ e2); b2 -= rate * sum(e2, axis=0)\n"
                    "W1 -= rate * (S.T @ e1); b1 -= rate * sum(e1, axis=0)",
                    t->S, t->W1, t->b1, t->W2, t->b2, t->h, t->y, t->dy, rate));
}

int main(int argc, char **argv) {
    if (argc != 1 && argc != 3) fail("give no arguments, or QUERIES.mtx DOCUMENTS.mtx");
    sn_device device = example_device();
    tower queries = new_tower(argc == 3 ? sn_load_mtx(argv[1], device, SN_F32) : make_up_texts(device, 1), 3);
    tower documents = new_tower(argc == 3 ? sn_load_mtx(argv[2], device, SN_F32) : make_up_texts(device, 2), 4);
    if (!sn_same_shape(queries.y, documents.y)) fail("there must be a document for each query");
    sn_tensor loss = sn_new(device, SN_F32);

    for (int step = 0; step <= STEPS; step++) {
        forward(&queries);
        forward(&documents);
        compare(loss, &queries, &documents, step + 100);
        backward(&queries, 0.5);
        backward(&documents, 0.5);
        if (step % 10 == 0) printf("step %d: loss %.6f\n", step, value_of(sn_lazy(loss)));
    }

    free_tower(&queries);
    free_tower(&documents);
    sn_free(&loss);
    return 0;
}
