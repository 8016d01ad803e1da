// Heat spreading through a plate whose conductivity rises with its temperature. The flow between two cells is an op of
// this program's own, which fuses like any other: a time step is one kernel.
//
//     heat [PICTURE.ppm]
#include "example.h"

enum { SIZE = 256, STEPS = 1000 };

// What flows into a cell at temperature x from a neighbour at y. It is stable for temperatures from 0 to 1.
SN_BINARY_OP(flow, ((T)0.02 + (T)0.11 * (x + y)) * (y - x));

// The cells at the plate's edge stay at 0.
static void advance(sn_tensor next, sn_tensor u) {
    must(sn_formula("c = u[1:-1, 1:-1]\n"
                    "next[1:-1, 1:-1] = c + (flow(c, u[:-2, 1:-1]) + flow(c, u[2:, 1:-1])\n"
                    "                      + flow(c, u[1:-1, :-2]) + flow(c, u[1:-1, 2:]))",
                    next, u, sn_bind("flow", flow)));
}

// From black through red and yellow to white.
static void write_picture(const char *path, sn_tensor u) {
    static uint8_t pixels[SIZE][SIZE][3];
    sn_tensor colours = sn_new(u.device, SN_U8, SIZE, SIZE, 3);
    must(sn_formula("colours = 255 * clip(3 * u[:, :, None] / max(u) - arange(3), 0, 1)", colours, u));
    must(sn_copy(sn_wrap(pixels[0][0], SN_CPU, SN_U8, SIZE, SIZE, 3), colours));
    sn_free(&colours);

    FILE *file = fopen(path, "wb");
    if (!file || fprintf(file, "P6\n%d %d\n255\n", SIZE, SIZE) < 0 || fwrite(pixels, sizeof pixels, 1, file) != 1 ||
        fclose(file) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    printf("wrote %s\n", path);
}

static void report(int step, sn_tensor u) {
    printf("step %d: total heat %.2f, peak %.4f\n", step, value_of(sn_sum(u)), value_of(sn_max(u)));
}

int main(int argc, char **argv) {
    if (argc > 2) fail("give no arguments, or PICTURE.ppm");
    sn_device device = example_device();
    sn_tensor u = sn_new(device, SN_F32, SIZE, SIZE), next = sn_new_like(u);

    // A hot ring, crossed by a hot bar.
    must(sn_formula("y = index(u, axis=0) - 128; x = index(u, axis=1) - 128\n"
                    "u = (abs(sqrt(x*x + y*y) - 64) < 6) | ((abs(x + y) < 6) & (abs(x - y) < 130))",
                    u));
    report(0, u);
    for (int step = 0; step < STEPS; step++) {
        advance(next, u);
        sn_swap(&u, &next);
    }
    report(STEPS, u);
    write_picture(argc == 2 ? argv[1] : "heat.ppm", u);

    sn_free_all(&u, &next);
    return 0;
}
