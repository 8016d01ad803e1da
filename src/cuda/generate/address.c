// Writes lines, coordinates and addresses, and the moves of tiles through shared memory.
#include <string.h>

#include "cuda/emit.h"
#include "cuda/generate/writer.h"
#include "cuda/sizes.h"
#include "cuda/strategy/paths.h"

enum { NAME_BYTES = 32 };

static void begin_line(sn_writer *w, const char *format, va_list arguments) {
    if (format[0] == '}') w->depth--;
    sn_text_add(&w->code, "%*s", format[0] == '#' ? 0 : 4 * w->depth, "");
    sn_text_add_list(&w->code, format, arguments);
}

void sn_begin(sn_writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    begin_line(w, format, arguments);
    va_end(arguments);
}

void sn_line(sn_writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    begin_line(w, format, arguments);
    va_end(arguments);
    sn_text_add(&w->code, "\n");
    if (format[strlen(format) - 1] == '{') w->depth++;
}

void sn_declare_index(sn_writer *w, const char *name, int64_t value) {
    sn_arguments_add(w->arguments, "idx", name, (sn_field){.value = value, .bytes = w->strategy->wide ? 8 : 4});
}

static void declare_for_dim(sn_writer *w, const char *prefix, int dim, int64_t value) {
    char name[2 * NAME_BYTES];
    snprintf(name, sizeof name, "%s%d", prefix, dim);
    sn_declare_index(w, name, value);
}

static void declare_divisor(sn_writer *w, int dim) {
    int64_t size = w->kernel->sizes[dim];
    declare_for_dim(w, "size", dim, size);
    declare_for_dim(w, "multiplier", dim, (int64_t)sn_multiplier_for(size, w->strategy->wide ? 8 : 4));
    declare_for_dim(w, "shift", dim, sn_covering_log(size) - 1);
}

void sn_write_coordinates(sn_writer *w, bool along, const char *position) {
    int first = along ? w->strategy->split : 0, end = along ? w->kernel->rank : w->strategy->split;
    bool needed = false;
    for (int a = 0; a < w->kernel->access_count; a++)
        needed |= !sn_is_flat(w->kernel, &w->kernel->accesses[a], first, end);
    if (!needed) return;
    sn_line(w, "const idx q%d = %s;", end - 1, position);
    for (int d = end - 1; d > first; d--) {
        declare_divisor(w, d);
        sn_line(w, "const idx q%d = sn_quotient(q%d, a.multiplier%d, a.shift%d), c%d = q%d - q%d * a.size%d;", d - 1, d,
                d, d, d, d, d - 1, d);
    }
    sn_line(w, "const idx c%d = q%d;", first, first);
}

// Accesses with the same strides share their arguments, and so their arithmetic.
static void write_stride(sn_writer *w, int access, int dim) {
    const sn_access *accesses = w->kernel->accesses;
    if (accesses[access].strides[dim] == 1) return;
    int owner = 0;
    while (memcmp(accesses[owner].strides, accesses[access].strides, (size_t)w->kernel->rank * sizeof(int64_t)) != 0)
        owner++;
    char prefix[NAME_BYTES];
    snprintf(prefix, sizeof prefix, "stride%d_", owner);
    declare_for_dim(w, prefix, dim, accesses[access].strides[dim]);
    sn_text_add(&w->code, " * a.%s%d", prefix, dim);
}

static void write_share(sn_writer *w, int access, bool along, bool element) {
    const sn_strategy *s = w->strategy;
    const sn_access *map = &w->kernel->accesses[access];
    int first = along ? s->split : 0, end = along ? w->kernel->rank : s->split, terms = 0;
    bool flat = sn_is_flat(w->kernel, map, first, end);
    bool in_vector = element && s->width > 1 && along != s->columns;
    for (int d = flat && end > first ? end - 1 : first; d < end; d++) {
        if (map->strides[d] == 0) continue;
        // Where a vector may cross the dimension's end, the coordinates are the element's own.
        bool stepped = in_vector && d == end - 1 && (flat || s->whole);
        sn_text_add(&w->code, "%s%s", terms++ ? " + " : "", stepped ? "(" : "");
        if (flat)
            sn_text_add(&w->code, along ? "j" : "row");
        else
            sn_text_add(&w->code, "c%d", d);
        if (stepped) sn_text_add(&w->code, " + e)");
        write_stride(w, access, d);
    }
    if (terms == 0) sn_text_add(&w->code, "0");
}

void sn_write_row_offset(sn_writer *w, int access, bool element) {
    write_share(w, access, false, element);
}

void sn_write_offset(sn_writer *w, int access, bool element) {
    sn_text_add(&w->code, " + (");
    if (w->strategy->split > 0) {
        write_share(w, access, false, element);
        sn_text_add(&w->code, " + (");
    }
    write_share(w, access, true, element);
    sn_text_add(&w->code, w->strategy->split > 0 ? "))" : ")");
}

void sn_declare_pointer(sn_writer *w, int instr) {
    const sn_instr *move = &w->kernel->instrs[instr];
    const sn_access *access = &w->kernel->accesses[move->access];
    char type[NAME_BYTES], name[NAME_BYTES];
    snprintf(type, sizeof type, "%s%s *", move->kind == SN_I_LOAD ? "const " : "", sn_emit_type(move->type));
    snprintf(name, sizeof name, "p%d", instr);
    int64_t offset = access->offset * (int64_t)sn_dtype_size(move->type);
    sn_arguments_add(w->arguments, type, name, (sn_field){SN_FROM_BUFFER, access->buffer, offset, .bytes = 8});
}

void sn_write_address(sn_writer *w, int instr, bool element) {
    sn_declare_pointer(w, instr);
    sn_text_add(&w->code, "a.p%d", instr);
    sn_write_offset(w, w->kernel->instrs[instr].access, element);
}

void sn_write_prefetch(sn_writer *w, int instr) {
    const sn_strategy *s = w->strategy;
    const sn_instr *load = &w->kernel->instrs[instr];
    const sn_access *access = &w->kernel->accesses[load->access];
    if (!sn_is_streamed(w->kernel, load) || !sn_is_plain(access)) return;
    if (!sn_is_flat(w->kernel, access, 0, s->split)) return;
    sn_declare_index(w, "ahead", s->ahead);
    sn_begin(w, "if (row < a.rows - a.ahead) sn_prefetch(");
    sn_write_address(w, instr, false);
    sn_text_add(&w->code, " + a.ahead");
    write_stride(w, load->access, s->split - 1);
    sn_text_add(&w->code, ");\n");
}

static void write_turned_move(sn_writer *w, int instr, const char *verb) {
    sn_line(w, "s%d.%s(at, from, first, count, a.length, [&](idx row, idx j) {", instr, verb);
    sn_write_coordinates(w, false, "row");
    sn_write_coordinates(w, true, "j");
    sn_begin(w, "return ");
    sn_write_address(w, instr, false);
    sn_text_add(&w->code, ";\n");
    sn_line(w, "});");
}

void sn_write_staging(sn_writer *w, sn_path path, sn_instr_kind kind, const bool *runs) {
    const char *verb = kind == SN_I_LOAD ? "fill" : "drain";
    int moves = 0;
    for (int i = 0; i < w->kernel->instr_count; i++) {
        const sn_instr *instr = &w->kernel->instrs[i];
        if (instr->kind != kind || w->strategy->paths[instr->access] != path || (runs && !runs[i])) continue;
        if (moves++ == 0 && kind == SN_I_STORE) sn_line(w, "__syncthreads();");
        sn_declare_pointer(w, i);
        if (path == SN_PATH_TURNED)
            write_turned_move(w, i, verb);
        else
            sn_line(w, "s%d.%s(a.p%d + first * a.length, count * a.length);", i, verb, i);
    }
    if (moves == 0 || kind == SN_I_STORE) return;
    if (path == SN_PATH_PACKED) sn_line(w, "sn_await_copies();");
    sn_line(w, "__syncthreads();");
}
