// A build tool. `embed INPUT OUTPUT NAME` writes a C file that defines the text of INPUT as `const char sn_NAME_cuh[]`.
#include <stdio.h>

static void write_array(FILE *in, FILE *out, const char *name) {
    fprintf(out, "extern const char sn_%s_cuh[];\nconst char sn_%s_cuh[] = {\n", name, name);
    for (int byte = getc(in); byte != EOF; byte = getc(in))
        fprintf(out, "'\\x%02x',%s", (unsigned)byte, byte == '\n' ? "\n" : "");
    fputs("0};\n", out);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: embed INPUT OUTPUT NAME\n", stderr);
        return 2;
    }
    FILE *in = fopen(argv[1], "rb");
    if (!in) {
        perror(argv[1]);
        return 1;
    }
    FILE *out = fopen(argv[2], "w");
    if (out) write_array(in, out, argv[3]);
    fclose(in);
    if (out && fclose(out) == 0) return 0;
    perror(argv[2]);
    return 1;
}
