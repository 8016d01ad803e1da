// Writes the frame of a kernel: its constants, its loops over tiles and rows, and the order of sweeps and totals.
#include "cuda/generate/generate.h"

#include "cuda/emit.h"
#include "cuda/generate/writer.h"

static void declare_address(sn_writer *w, const char *type, const char *name, sn_origin origin) {
    sn_arguments_add(w->arguments, type, name, (sn_field){.origin = origin, .bytes = 8});
}

static void declare_tiles(sn_writer *w) {
    for (int i = 0; i < w->kernel->instr_count; i++) {
        const sn_instr *instr = &w->kernel->instrs[i];
        if (instr->access == SN_NONE) continue;
        const char *type = sn_emit_type(instr->type);
        sn_path path = w->strategy->paths[instr->access];
        if (path == SN_PATH_PACKED) sn_line(w, "__shared__ sn_packed_tile<shape, %s> s%d;", type, i);
        if (path == SN_PATH_TURNED)
            sn_line(w, "__shared__ sn_turned_tile<shape, %s, %d> s%d;", type, w->strategy->turned_widths[instr->access],
                    i);
    }
}

static void declare_link(sn_writer *w) {
    switch (w->strategy->link) {
    case SN_LINK_CLUSTER: sn_line(w, "sn_cluster link;"); break;
    case SN_LINK_LAST:
        declare_address(w, "u32 *", "counters", SN_FROM_COUNTERS);
        declare_address(w, "u64 *", "partials", SN_FROM_PARTIALS);
        sn_line(w, "sn_last link{a.counters, a.partials};");
        break;
    case SN_LINK_GRID:
        declare_address(w, "sn_letter *", "letters", SN_FROM_LETTERS);
        sn_line(w, "sn_grid link(a.letters);");
        break;
    default:
        if (sn_kernel_has(w->kernel, SN_I_REDUCE)) sn_line(w, "sn_alone link;");
    }
}

static bool is_total(const sn_writer *w, int i, int stage) {
    return w->kernel->instrs[i].kind == SN_I_REDUCE && w->kernel->instrs[i].stage == stage;
}

static void declare_totals(sn_writer *w, int stage) {
    for (int i = 0, id = 0; i < w->kernel->instr_count; i++) {
        const sn_instr *instr = &w->kernel->instrs[i];
        if (is_total(w, i, stage))
            sn_line(w, "sn_total<%s, sn_by_%s, %s, %d> t%d;", w->strategy->pooled ? "pool_shape" : "shape",
                    instr->op->name, sn_emit_type(instr->type), id, i);
        id += instr->kind == SN_I_REDUCE;
    }
}

static void write_fault_report(sn_writer *w) {
    if (!sn_kernel_has(w->kernel, SN_I_BOUND)) return;
    declare_address(w, "void *", "fault", SN_FROM_FAULT);
    sn_line(w, "fault.report(a.fault);");
}

static void combine_totals(sn_writer *w, int stage) {
    for (int i = 0; i < w->kernel->instr_count && !w->strategy->held; i++)
        if (is_total(w, i, stage)) sn_line(w, "t%d.settle();", i);
    bool may_leave = w->strategy->link == SN_LINK_LAST;
    if (may_leave) write_fault_report(w);
    sn_begin(w, may_leave ? "if (!link.combine(%s" : "link.combine(%s", sn_totals_place(w));
    for (int i = 0; i < w->kernel->instr_count; i++)
        if (is_total(w, i, stage)) sn_text_add(&w->code, ", t%d", i);
    sn_text_add(&w->code, may_leave ? ")) return;\n" : ");\n");
}

// A total of nothing, which no thread has until all have made their loads.
static void write_fence(sn_writer *w) {
    int id = 0;
    for (int i = 0; i < w->kernel->instr_count; i++) id += w->kernel->instrs[i].kind == SN_I_REDUCE;
    sn_line(w, "sn_total<shape, sn_by_add, i32, %d> arrivals;", id);
    sn_line(w, "__threadfence();");
    sn_line(w, "link.combine(at, arrivals);");
}

static void enter_row(sn_writer *w) {
    const sn_strategy *s = w->strategy;
    if (s->split > 0) {
        sn_line(w, s->rounds > 1 ? "at.enter(first + done, count - done);" : "at.enter(first, count);");
        sn_line(w, "const idx row = at.row;");
        sn_write_coordinates(w, false, "row");
    }
    sn_begin(w, "at.span(a.length, ");
    if (s->anchor == SN_NONE)
        sn_text_add(&w->code, "0");
    else
        sn_write_row_offset(w, s->anchor, false);
    sn_text_add(&w->code, ");\n");
}

static void enter_tile(sn_writer *w) {
    if (w->strategy->split == 0) return;
    sn_declare_index(w, "rows", w->strategy->rows);
    sn_declare_index(w, "tile_rows", w->strategy->tile_rows);
    sn_line(w, "const idx first = at.tile * a.tile_rows, count = min(a.rows - first, a.tile_rows);");
}

static void write_row(sn_writer *w) {
    const sn_strategy *s = w->strategy;
    enter_row(w);
    for (int stage = 0; stage <= s->sweeps.last_stage; stage++) {
        sn_write_row_values(w, stage);
        if (stage == s->sweeps.count) break;
        declare_totals(w, stage + 1);
        if (stage == 0 || !s->held) sn_line(w, "%sfrom = at.start;", stage == 0 ? "idx " : "");
        sn_write_sweep(w, stage);
        if (stage < s->sweeps.last_stage) combine_totals(w, stage + 1);
    }
    if (s->fenced) write_fence(w);
    sn_write_row_stores(w);
}

static void write_tile(sn_writer *w) {
    const sn_strategy *s = w->strategy;
    enter_tile(w);
    sn_write_staging(w, SN_PATH_PACKED, SN_I_LOAD, NULL);
    if (s->rounds > 1) {
        sn_line(w, "#pragma unroll 1");
        sn_line(w, "for (int done = 0; done < count; done += at.slots) {");
    }
    write_row(w);
    if (s->rounds > 1) sn_line(w, "}");
    sn_write_staging(w, SN_PATH_PACKED, SN_I_STORE, NULL);
}

static void write_function(sn_writer *w) {
    const sn_strategy *s = w->strategy;
    sn_declare_index(w, "length", s->length);
    if (s->divided) sn_declare_index(w, "parts", s->parts);
    bool either_order = s->divided && s->split > 0 && (s->link == SN_LINK_NONE || s->link == SN_LINK_LAST);
    if (either_order) sn_declare_index(w, "tiles_first", s->tiles_first ? s->tiles : 0);
    sn_line(w, "sn_place<shape> at(%s%s);", s->divided ? "a.parts" : "1", either_order ? ", a.tiles_first" : "");
    if (s->pooled) sn_line(w, "const sn_place<pool_shape> pool(gridDim.x);");
    declare_tiles(w);
    if (sn_kernel_has(w->kernel, SN_I_BOUND)) sn_line(w, "sn_fault fault;");
    sn_line(w, "sn_await_predecessor();");
    bool loops = s->link == SN_LINK_GRID && s->split > 0;
    if (loops) {
        sn_declare_index(w, "tiles", s->tiles);
        sn_declare_index(w, "step", s->blocks / s->parts);
    }
    declare_link(w);
    if (loops) sn_line(w, "for (; at.tile < a.tiles; at.tile += a.step, link.turn++) {");
    write_tile(w);
    if (loops) {
        sn_line(w, "__syncthreads();");
        sn_line(w, "}");
    }
    write_fault_report(w);
}

static void write_shape(sn_text *code, const sn_strategy *s) {
    sn_text_add(code, "typedef %s idx;\n\nstruct shape {\n    typedef idx index;\n", s->wide ? "i64" : "i32");
    sn_text_add(code, "    static constexpr int threads = %d, team = %d, width = %d, items = %d, rounds = %d;\n",
                s->threads, s->team, s->width, s->items, s->rounds);
    sn_text_add(code,
                "    static constexpr bool columns = %d, held = %d, edges = %d, divided = %d, one_row = %d;\n};\n\n",
                s->columns, s->held, s->edges, s->divided, s->split == 0);
    if (!s->pooled) return;
    sn_text_add(code, "struct pool_shape : shape {\n    static constexpr int team = threads;\n");
    sn_text_add(code, "    static constexpr bool one_row = 1;\n};\n\n");
}

sn_status sn_generate(sn_generated *generated, const sn_kernel *kernel, const sn_strategy *strategy) {
    sn_writer w = {.kernel = kernel, .strategy = strategy, .arguments = &generated->arguments, .depth = 1};
    write_function(&w);
    generated->checks_indices = sn_kernel_has(kernel, SN_I_BOUND);
    sn_text_add(&generated->name, "sinter_%s", sn_strategy_name(strategy, kernel));
    sn_emit_summary(&generated->name, kernel);

    sn_text code = {0};
    sn_emit_user_ops(&code, &kernel, 1);
    write_shape(&code, strategy);
    sn_text_add(&code, "struct arguments {\n");
    sn_text_add_text(&code, &generated->arguments.declarations);
    sn_text_add(&code, "};\n\nextern \"C\" __global__ void __launch_bounds__(%d", strategy->threads);
    if (strategy->resident) sn_text_add(&code, ", %d", strategy->resident);
    sn_text_add(&code, ") ");
    sn_text_add_text(&code, &generated->name);
    sn_text_add(&code, "(const __grid_constant__ arguments a) {\n");
    sn_text_add_text(&code, &w.code);
    sn_text_add(&code, "}\n");
    if (strategy->inlines) sn_text_add(&generated->source, "#define SN_LONG\n");
    sn_emit_link(&generated->source, &code);
    sn_text_free(&code);
    sn_text_free(&w.code);
    SN_TRY(sn_text_status(&generated->source));
    return sn_arguments_finish(&generated->arguments);
}

void sn_generated_free(sn_generated *generated) {
    sn_text_free(&generated->name);
    sn_text_free(&generated->source);
    sn_arguments_free(&generated->arguments);
}
