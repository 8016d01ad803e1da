// Writes a kernel's instructions, for the rows or for one sweep over their points.
//
// A thread first issues the loads of all its items, so that they are in flight together, and only then computes. Loads
// whose addresses need other loads follow in waves. Each wave works out again the little that its addresses need.
#include <string.h>

#include "cuda/emit.h"
#include "cuda/generate/writer.h"
#include "cuda/strategy/paths.h"

enum { NAME_BYTES = 32 };

// A set of instructions that run together.
typedef struct body {
    sn_writer *w;
    bool points;  // rather than row values
    bool clamped; // as the strategy's `clamps`
    int sweep;
    bool runs[SN_MAX_INSTRS];
    int waves[SN_MAX_INSTRS]; // the loads that lie in a chain up to and including each instruction
    int wave_count;
} body;

static const sn_instr *instr_at(const body *b, int i) {
    return &b->w->kernel->instrs[i];
}

static sn_path path_of(const body *b, int i) {
    return b->w->strategy->paths[instr_at(b, i)->access];
}

static bool is_vector(const body *b, int i) {
    return path_of(b, i) == SN_PATH_VECTOR;
}

static bool is_point(const body *b, int i) {
    return sn_is_point(&b->w->strategy->sweeps, instr_at(b, i));
}

static bool is_held(const body *b, int i) {
    const sn_strategy *s = b->w->strategy;
    return s->held && is_point(b, i) && s->sweeps.last[i] > s->sweeps.first[i];
}

static int width_of(const body *b) {
    return b->points || b->w->strategy->columns ? b->w->strategy->width : 1;
}

static const char *register_type(const body *b, int i) {
    return sn_emit_type(sn_register_type(instr_at(b, i)->type));
}

// Items that a thread lacks leave their variables unset. Inside a loop over tiles, the compiler would then keep those
// registers for the whole loop, in case the values of the turn before were wanted.
static const char *initializer(const body *b) {
    return b->w->strategy->link == SN_LINK_GRID || b->w->strategy->rounds > 1 ? " = {}" : "";
}

// Whether a vector's random elements are consecutive in their stream, and so share Philox blocks.
static bool draws_run(const body *b, int i) {
    const sn_strategy *s = b->w->strategy;
    if (instr_at(b, i)->kind != SN_I_RANDOM || width_of(b) == 1) return false;
    const sn_kernel *kernel = b->w->kernel;
    const sn_access *access = &kernel->accesses[instr_at(b, i)->access];
    bool consecutive = s->whole || sn_is_flat(kernel, access, s->split, kernel->rank);
    return consecutive && access->shift == SN_NONE && access->strides[(s->columns ? s->split : kernel->rank) - 1] == 1;
}

static bool is_fetched(const body *b, int i) {
    return instr_at(b, i)->kind == SN_I_LOAD && path_of(b, i) <= SN_PATH_VECTOR;
}

// A PARAM is read where it is used. So is anything that an earlier body left behind.
static void name_value(const body *b, int i, char name[NAME_BYTES]) {
    const sn_instr *instr = instr_at(b, i);
    const char *element = b->w->strategy->columns ? "e" : "0";
    if (instr->kind == SN_I_PARAM) {
        snprintf(name, NAME_BYTES, "n%d", i);
        sn_field field = {SN_FROM_PARAM, instr->param, .bytes = sn_dtype_size(sn_register_type(instr->type))};
        sn_arguments_add(b->w->arguments, register_type(b, i), name, field);
        snprintf(name, NAME_BYTES, "a.n%d", i);
    } else if (instr->kind == SN_I_REDUCE) {
        snprintf(name, NAME_BYTES, "t%d.value.at[%s]", i, element);
    } else if (b->runs[i]) {
        snprintf(name, NAME_BYTES, "v%d", i);
    } else if (is_point(b, i)) {
        snprintf(name, NAME_BYTES, "h%d[k][e]", i);
    } else {
        snprintf(name, NAME_BYTES, "r%d[%s]", i, element);
    }
}

static void write_value_name(const body *b, const char *before, int i) {
    char name[NAME_BYTES];
    name_value(b, i, name);
    sn_text_add(&b->w->code, "%s%s", before, name);
}

// The value of the access of an INDEX or RANDOM, in 64 bits that wrap.
static void write_position(const body *b, int i, bool element) {
    const sn_access *access = &b->w->kernel->accesses[instr_at(b, i)->access];
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "offset%d", i);
    sn_arguments_add(b->w->arguments, "u64", name, (sn_field){.value = access->offset, .bytes = 8});
    sn_text_add(&b->w->code, "a.%s", name);
    sn_write_offset(b->w, instr_at(b, i)->access, element);
    if (access->shift != SN_NONE) write_value_name(b, " + ", access->shift);
}

static void write_random_arguments(const body *b, int i, bool element) {
    write_value_name(b, "", instr_at(b, i)->args[0]);
    sn_text_add(&b->w->code, ", ");
    write_position(b, i, element);
    write_value_name(b, " + ", instr_at(b, i)->args[1]);
    sn_text_add(&b->w->code, ", %d)", instr_at(b, i)->param);
}

// Where element e of item k waits, for a load or store that is not a vector.
static void write_cell(const body *b, int i) {
    sn_text *code = &b->w->code;
    if (path_of(b, i) == SN_PATH_TURNED) {
        sn_text_add(code, "s%d.at(at, k, e)", i);
    } else if (path_of(b, i) == SN_PATH_PACKED) {
        sn_text_add(code, "s%d.cells[int(row - first) * int(a.length) + int(j)]", i);
    } else if (instr_at(b, i)->kind == SN_I_LOAD) {
        sn_text_add(code, "l%d[k][e]", i);
    } else {
        sn_text_add(code, "*(");
        sn_write_address(b->w, i, true);
        sn_text_add(code, ")");
    }
}

static bool divides_by_number(const body *b, const sn_instr *instr) {
    if (instr->kind != SN_I_MAP || (instr->op->id != SN_OP_FLOORDIV && instr->op->id != SN_OP_MOD)) return false;
    return !sn_is_float(instr->type) && instr_at(b, instr->args[1])->kind == SN_I_PARAM;
}

// The host makes a multiplier from the number, once for all threads.
static void write_division(const body *b, const sn_instr *instr) {
    int number = instr->args[1];
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "inverse%d", number);
    size_t bytes = sn_dtype_size(sn_register_type(instr->type));
    sn_field field = {SN_FROM_DIVISOR, instr_at(b, number)->param, .bytes = bytes};
    sn_arguments_add(b->w->arguments, register_type(b, number), name, field);
    write_value_name(b, "sn_divided(", instr->args[0]);
    write_value_name(b, ", ", number);
    sn_text_add(&b->w->code, ", a.%s).%s", name, instr->op->id == SN_OP_MOD ? "rest" : "quotient");
}

static void write_expression(const body *b, int i) {
    const sn_instr *instr = instr_at(b, i);
    sn_text *code = &b->w->code;
    if (divides_by_number(b, instr)) {
        write_division(b, instr);
    } else if (sn_emit_is_arithmetic(instr)) {
        char names[3][NAME_BYTES] = {""};
        for (int n = 0; n < 3; n++)
            if (instr->args[n] != SN_NONE) name_value(b, instr->args[n], names[n]);
        sn_emit_value(code, instr, (const char *[]){names[0], names[1], names[2]});
    } else if (instr->kind == SN_I_INDEX) {
        write_position(b, i, true);
    } else if (draws_run(b, i)) {
        sn_text_add(code, "l%d[e]", i);
    } else if (instr->kind == SN_I_RANDOM) {
        sn_text_add(code, "sn_random<%s>(", register_type(b, i));
        write_random_arguments(b, i, true);
    } else if (is_vector(b, i)) {
        sn_text_add(code, "sn_widen(l%d[k].get(e))", i);
    } else {
        sn_text_add(code, "sn_widen(");
        write_cell(b, i);
        sn_text_add(code, ")");
    }
}

// Adds to `wanted` what its members need from this body. A load's address was dealt with in its wave.
static void add_inputs(const body *b, bool wanted[SN_MAX_INSTRS]) {
    for (int i = b->w->kernel->instr_count - 1; i >= 0; i--) {
        wanted[i] &= b->runs[i];
        if (!wanted[i] || instr_at(b, i)->kind == SN_I_LOAD) continue;
        int inputs[SN_MAX_INPUTS];
        for (int n = sn_instr_inputs(b->w->kernel, instr_at(b, i), inputs) - 1; n >= 0; n--) wanted[inputs[n]] = true;
    }
}

static void open_items(const body *b) {
    const sn_strategy *s = b->w->strategy;
    if (!b->points) {
        sn_line(b->w, "if (at.alive) {");
        sn_line(b->w, "constexpr int k = 0;");
        return;
    }
    if (s->items + s->edges == 1) {
        sn_line(b->w, "if (constexpr int k = 0; at.has(from, k)) {"); // quicker to compile
    } else {
        sn_line(b->w, "#pragma unroll");
        sn_line(b->w, "for (int k = 0; k < %d; k++) {", s->items + s->edges);
        if (!b->clamped) sn_line(b->w, "if (!at.has(from, k)) continue;");
    }
    sn_line(b->w, "const idx j = at.%s(from, k);", b->clamped ? "nearest" : "position");
    if (s->whole) sn_write_coordinates(b->w, true, "j");
}

// Opens the loop over a vector's elements, and computes in it the instructions that are wanted.
static void open_elements(const body *b, const bool wanted[SN_MAX_INSTRS]) {
    const sn_strategy *s = b->w->strategy;
    sn_writer *w = b->w;
    sn_line(w, "{");
    for (int i = 0; i < w->kernel->instr_count; i++) {
        if (!wanted[i] || !draws_run(b, i)) continue;
        sn_line(w, "%s l%d[%d];", register_type(b, i), i, width_of(b));
        sn_begin(w, "sn_random_run(l%d, ", i);
        write_random_arguments(b, i, false);
        sn_text_add(&w->code, ";\n");
    }
    sn_line(w, "#pragma unroll");
    sn_line(w, "for (int e = 0; e < %d; e++) {", width_of(b));
    if (b->points && s->edges) sn_line(w, "if (k == %d && e > 0) continue;", s->items);
    if (b->points && !s->whole) sn_write_coordinates(w, true, "j + e");
    for (int i = 0; i < w->kernel->instr_count; i++) {
        sn_instr_kind kind = instr_at(b, i)->kind;
        if (!wanted[i] || kind == SN_I_STORE || kind == SN_I_REDUCE) continue;
        sn_begin(w, "const %s v%d = ", register_type(b, i), i);
        write_expression(b, i);
        sn_text_add(&w->code, ";\n");
    }
}

static void close_elements(const body *b) {
    sn_line(b->w, "}");
    sn_line(b->w, "}");
}

// Ends the arguments of a vector's load or store.
static void end_vector_move(const body *b) {
    if (b->points && b->w->strategy->edges) sn_text_add(&b->w->code, ", k < %d", b->w->strategy->items);
    sn_text_add(&b->w->code, ");\n");
}

static void write_load(const body *b, int i) {
    const sn_access *access = &b->w->kernel->accesses[instr_at(b, i)->access];
    sn_text *code = &b->w->code;
    bool vector = is_vector(b, i);
    const char *element = vector ? "" : "[e]";
    sn_begin(b->w, "%s", "");
    if (access->guard != SN_NONE) {
        sn_text_add(code, "l%d[k]%s = {};", i, element);
        write_value_name(b, " if (", access->guard);
        sn_text_add(code, ") ");
    }
    sn_text_add(code, "l%d[k]%s", i, vector ? ".load(" : "[e] = *(");
    sn_write_address(b->w, i, !vector);
    if (access->shift != SN_NONE) write_value_name(b, " + ", access->shift);
    if (vector)
        end_vector_move(b);
    else
        sn_text_add(code, ");\n");
}

static bool in_wave(const body *b, int i, int wave) {
    return b->runs[i] && is_fetched(b, i) && b->waves[i] == wave;
}

static void write_wave(const body *b, int wave) {
    const sn_kernel *kernel = b->w->kernel;
    bool wanted[SN_MAX_INSTRS] = {false}, inside[SN_MAX_INSTRS] = {false}, any_inside = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!in_wave(b, i, wave)) continue;
        int inputs[SN_MAX_INPUTS], count = sn_instr_inputs(kernel, instr_at(b, i), inputs);
        for (int n = 0; n < count; n++) wanted[inputs[n]] = true;
        inside[i] = count > 0 || path_of(b, i) == SN_PATH_SCALAR;
        any_inside |= inside[i];
        if (!inside[i]) write_load(b, i);
    }
    if (!any_inside) return;
    add_inputs(b, wanted);
    open_elements(b, wanted);
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!inside[i]) continue;
        // A vector's shift and guard are those of its first element.
        if (is_vector(b, i)) sn_line(b->w, "if (e == 0) {");
        write_load(b, i);
        if (is_vector(b, i)) sn_line(b->w, "}");
    }
    close_elements(b);
}

// Passes element e of an instruction's result on: to a total, to memory, or to later bodies.
static void write_effect(const body *b, int i) {
    const sn_instr *instr = instr_at(b, i);
    sn_writer *w = b->w;
    if (instr->kind == SN_I_REDUCE) {
        sn_begin(w, "t%d.add(k, e, ", i);
    } else if (instr->kind == SN_I_STORE && is_vector(b, i)) {
        sn_begin(w, "o%d[e] = (", i);
    } else if (instr->kind == SN_I_STORE) {
        sn_begin(w, "%s", "");
        write_cell(b, i);
        sn_text_add(&w->code, " = sn_narrow<%s>(", sn_emit_type(instr->type));
    } else {
        if (!b->points) sn_line(w, "r%d[e] = v%d;", i, i);
        if (is_held(b, i)) sn_line(w, "h%d[k][e] = v%d;", i, i);
        return;
    }
    write_value_name(b, "", instr->args[0]);
    sn_text_add(&w->code, b->clamped ? ", at.has(from, k));\n" : ");\n");
}

static bool stores_vector(const body *b, int i) {
    return b->runs[i] && instr_at(b, i)->kind == SN_I_STORE && is_vector(b, i);
}

static void write_results(const body *b) {
    int count = b->w->kernel->instr_count;
    bool wanted[SN_MAX_INSTRS] = {false};
    for (int i = 0; i < count; i++) {
        sn_instr_kind kind = instr_at(b, i)->kind;
        wanted[i] = !b->points || kind == SN_I_STORE || kind == SN_I_REDUCE || is_held(b, i);
        if (stores_vector(b, i)) sn_line(b->w, "%s o%d[%d];", register_type(b, i), i, width_of(b));
    }
    add_inputs(b, wanted);
    open_elements(b, wanted);
    for (int i = 0; i < count; i++)
        if (wanted[i]) write_effect(b, i);
    close_elements(b);
    for (int i = 0; i < count; i++) {
        if (!stores_vector(b, i)) continue;
        if (width_of(b) == 4 && sn_dtype_size(instr_at(b, i)->type) == 8)
            sn_begin(b->w, "sn_store_sector(");
        else
            sn_begin(b->w, "sn_vector<%s, %d>::store(", sn_emit_type(instr_at(b, i)->type), width_of(b));
        sn_write_address(b->w, i, false);
        sn_text_add(&b->w->code, ", o%d", i);
        end_vector_move(b);
    }
}

// Numbers the waves from 1, and declares where their loads land. Gives whether the body does anything.
static bool declare_loads(body *b) {
    const sn_kernel *kernel = b->w->kernel;
    int items = b->points ? b->w->strategy->items + b->w->strategy->edges : 1;
    bool any = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!b->runs[i]) continue;
        any = true;
        int inputs[SN_MAX_INPUTS];
        for (int n = sn_instr_inputs(kernel, instr_at(b, i), inputs) - 1; n >= 0; n--)
            if (b->waves[inputs[n]] > b->waves[i]) b->waves[i] = b->waves[inputs[n]];
        if (instr_at(b, i)->kind != SN_I_LOAD) continue;
        if (++b->waves[i] > b->wave_count) b->wave_count = b->waves[i];
        const char *type = sn_emit_type(instr_at(b, i)->type);
        if (is_vector(b, i)) sn_line(b->w, "sn_vector<%s, %d> l%d[%d]%s;", type, width_of(b), i, items, initializer(b));
        if (path_of(b, i) == SN_PATH_SCALAR)
            sn_line(b->w, "%s l%d[%d][%d]%s;", type, i, items, width_of(b), initializer(b));
    }
    return any;
}

// While registers are full of held values, operands that come from the cache are loaded an item at a time.
static bool loads_ahead(const body *b, int wave) {
    const sn_strategy *s = b->w->strategy;
    bool crowded = b->points && s->held && b->sweep > 0 && s->items > 2;
    for (int i = 0; i < b->w->kernel->instr_count; i++)
        if (in_wave(b, i, wave) && (!crowded || sn_is_streamed(b->w->kernel, instr_at(b, i)))) return true;
    return false;
}

static void write_prefetches(const body *b) {
    if (!b->w->strategy->prefetches) return;
    open_items(b);
    for (int i = 0; i < b->w->kernel->instr_count; i++)
        if (instr_at(b, i)->kind == SN_I_LOAD) sn_write_prefetch(b->w, i);
    sn_line(b->w, "}");
}

static void write_wave_ahead(const body *b, int wave) {
    open_items(b);
    write_wave(b, wave);
    sn_line(b->w, "}");
}

static void write_body(body *b) {
    if (!declare_loads(b)) return;
    int ahead = b->wave_count;
    while (ahead > 0 && !loads_ahead(b, ahead)) ahead--;
    if (ahead > 0) write_wave_ahead(b, 1);
    // Turned loads belong to the first wave: a later one may take its addresses from them.
    sn_write_staging(b->w, SN_PATH_TURNED, SN_I_LOAD, b->runs);
    for (int wave = 2; wave <= ahead; wave++) write_wave_ahead(b, wave);
    if (b->points && b->sweep == 0) write_prefetches(b);
    open_items(b);
    for (int wave = ahead + 1; wave <= b->wave_count; wave++) write_wave(b, wave);
    write_results(b);
    sn_line(b->w, "}");
    sn_write_staging(b->w, SN_PATH_TURNED, SN_I_STORE, b->runs);
}

void sn_write_row_values(sn_writer *w, int stage) {
    body b = {.w = w};
    for (int i = 0; i < w->kernel->instr_count; i++) {
        const sn_instr *instr = instr_at(&b, i);
        bool named = instr->kind == SN_I_PARAM || instr->kind == SN_I_REDUCE;
        b.runs[i] = !is_point(&b, i) && !named && instr->kind != SN_I_STORE && instr->stage == stage;
        if (b.runs[i]) sn_line(w, "%s r%d[%d];", register_type(&b, i), i, width_of(&b));
    }
    write_body(&b);
}

void sn_write_sweep(sn_writer *w, int sweep) {
    const sn_strategy *s = w->strategy;
    body b = {.w = w, .points = true, .clamped = s->clamps, .sweep = sweep};
    for (int i = 0; i < w->kernel->instr_count; i++) {
        bool due = s->held ? s->sweeps.first[i] == sweep : s->sweeps.needed[i] >> sweep & 1;
        const sn_instr *instr = instr_at(&b, i);
        b.runs[i] = instr->kind == SN_I_REDUCE ? instr->stage == sweep + 1 : due && is_point(&b, i);
        if (b.runs[i] && instr->kind == SN_I_STORE) b.clamped = false;
        if (b.runs[i] && is_held(&b, i))
            sn_line(w, "%s h%d[%d][%d]%s;", register_type(&b, i), i, s->items + s->edges, s->width, initializer(&b));
    }
    if (b.clamped) sn_line(w, "if (at.alive)");
    if (!s->held) sn_line(w, "#pragma unroll 1");
    sn_line(w, s->held ? "{" : "do {");
    write_body(&b);
    for (int i = 0; i < w->kernel->instr_count; i++)
        if (b.runs[i] && instr_at(&b, i)->kind == SN_I_REDUCE) sn_line(w, "t%d.flush();", i);
    // A block takes the chunks together if they pass through its tiles.
    const char *together = sn_has_path(s, w->kernel, SN_PATH_TURNED) ? "__syncthreads_or" : "";
    sn_line(w, s->held ? "}" : "} while (%s((from += at.parts * at.chunk) < at.stop));", together);
}

void sn_write_row_stores(sn_writer *w) {
    body b = {.w = w};
    bool any = false;
    for (int i = 0; i < w->kernel->instr_count; i++) {
        b.runs[i] = !is_point(&b, i) && instr_at(&b, i)->kind == SN_I_STORE;
        any |= b.runs[i];
    }
    if (!any) return;
    bool all_parts_remain = w->strategy->divided && w->strategy->link != SN_LINK_LAST;
    sn_line(w, "if (%s.member == 0%s) {", sn_totals_place(w), all_parts_remain ? " && at.part == 0" : "");
    write_body(&b);
    sn_line(w, "}");
}
