// A network of two layers, scores = relu(X·W1 + b1)·W2 + b2, trained on the cross-entropy by Adam.
#ifndef NETWORK_H
#define NETWORK_H

#include <sinter/sinter.h>

// All the weights lie in one vector, so that one kernel updates them and one message carries their gradient.
typedef struct network {
    int64_t inputs, hidden, classes;
    sn_tensor w, g; // the weights and their gradient
    sn_tensor m, v; // Adam's moments
    sn_tensor t;    // the steps so far, counted on the device, so that every step has the same arguments
    double rate;
} network;

// The parts of w or g.
typedef struct layers {
    sn_tensor W1, b1, W2, b2;
} layers;

#define NETWORK_FORWARD \
    "h = relu(X @ W1 + b1)\n" \
    "scores = h @ W2 + b2\n"

#define NETWORK_BACKWARD \
    "e = (softmax(scores, axis=1) - Y) / len(X)\n" \
    "dh = (e @ W2.T) * (h > 0)\n" \
    "dW2 = h.T @ e; dW1 = X.T @ dh\n" \
    "db2 = sum(e, axis=0); db1 = sum(dh, axis=0)\n"

#define NETWORK_ADAM \
    "t += 1\n" \
    "m = 0.9*m + 0.1*g\n" \
    "v = 0.999*v + 0.001*g*g\n" \
    "w -= rate/(1 - 0.9**t) * m / (sqrt(v) * rsqrt(1 - 0.999**t) + 1e-8)\n"

static inline layers layers_of(const network *net, sn_tensor all) {
    int64_t b1 = net->inputs * net->hidden, W2 = b1 + net->hidden, b2 = W2 + net->hidden * net->classes;
    return (layers){sn_reshape(sn_slice(all, 0, 0, b1, 1), net->inputs, net->hidden), sn_slice(all, 0, b1, W2, 1),
                    sn_reshape(sn_slice(all, 0, W2, b2, 1), net->hidden, net->classes),
                    sn_slice(all, 0, b2, SN_END, 1)};
}

// Allocates a network whose sizes are set, and gives it random weights.
static inline sn_status network_start(network *net, sn_device device) {
    net->w = sn_new(device, SN_F32, (net->inputs + 1) * net->hidden + (net->hidden + 1) * net->classes);
    net->g = sn_new_like(net->w);
    net->m = sn_new_like(net->w);
    net->v = sn_new_like(net->w);
    net->t = sn_new(device, SN_F32);
    layers w = layers_of(net, net->w);
    return sn_formula("W1 = normal(4, 0) * sqrt(2 / len(W1)); W2 = normal(5, 0) * sqrt(1 / len(W2))", w.W1, w.W2);
}

static inline void network_free(network *net) {
    sn_free_all(&net->w, &net->g, &net->m, &net->v, &net->t);
}

static inline sn_status network_predict(const network *net, sn_tensor scores, sn_tensor X) {
    layers w = layers_of(net, net->w);
    return sn_formula(NETWORK_FORWARD, scores, X, w.W1, w.b1, w.W2, w.b2);
}

// Sets g for a batch of inputs X and one-hot classes Y.
static inline sn_status network_gradient(const network *net, sn_tensor X, sn_tensor Y) {
    layers w = layers_of(net, net->w), g = layers_of(net, net->g);
    return sn_formula(NETWORK_FORWARD NETWORK_BACKWARD, X, Y, w.W1, w.b1, w.W2, w.b2, sn_as("dW1", g.W1),
                      sn_as("db1", g.b1), sn_as("dW2", g.W2), sn_as("db2", g.b2));
}

static inline sn_status network_update(const network *net) {
    return sn_formula(NETWORK_ADAM, net->w, net->g, net->m, net->v, net->t, net->rate);
}

// Both as one plan.
static inline sn_status network_step(const network *net, sn_tensor X, sn_tensor Y) {
    layers w = layers_of(net, net->w), g = layers_of(net, net->g);
    return sn_formula(NETWORK_FORWARD NETWORK_BACKWARD NETWORK_ADAM, X, Y, w.W1, w.b1, w.W2, w.b2, sn_as("dW1", g.W1),
                      sn_as("db1", g.b1), sn_as("dW2", g.W2), sn_as("db2", g.b2), net->w, net->g, net->m, net->v,
                      net->t, net->rate);
}

#endif
