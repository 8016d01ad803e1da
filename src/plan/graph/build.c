// From a form to a graph: each statement's nodes become terms, as of the memory and temporaries at that statement.
#include <assert.h>
#include <inttypes.h>
#include <limits.h>

#include "plan/graph/terms.h"

typedef struct builder {
    sn_graph *graph;
    const sn_form_node *nodes;
    const sn_bound_leaf *leaves;
    const char *site; // the statement's
    int statement;    // its number in the form
    int round;        // rises with each statement
    int *next_write;  // by owner_of: the first statement from this one on that writes it, or INT_MAX
    struct node_state {
        int round;   // when `value` was made
        int expires; // it is good for the statements before this one too
        sn_operand value;
        sn_term *held;  // a temporary's value
        bool in_memory; // and it is a LOAD of the temporary's own buffer
    } * states;
    SN_LIST(uint32_t) pending;
    const char *device_name; // of the tensor that set the device; NULL before the first
} builder;

static sn_term *leaf_term(builder *b, int position, const char *name) {
    sn_graph *graph = b->graph;
    if (b->leaves[position].is_number) return sn_term_leaf_number(graph, position, &b->leaves[position]);
    position = b->leaves[position].twin;
    const sn_bound_leaf *leaf = &b->leaves[position];

    if (!b->device_name) {
        graph->device = leaf->device;
        b->device_name = name ? name : "one tensor";
    }
    if (leaf->device != graph->device)
        sn_refuse(graph, SN_ERR_DEVICE, "%s is on %s but %s (%s) is on %s: sn_copy moves data between devices",
                  b->device_name, sn_device_phrase(graph->device).text, name ? name : "another",
                  SN_SHAPE_OF(&leaf->geometry), sn_device_phrase(leaf->device).text);
    if (leaf->layout == SN_DENSE) return sn_term_load(graph, &(sn_place){position, leaf->dtype, leaf->geometry});

    sn_place place = {position, leaf->dtype, sn_geometry_contiguous(1, &leaf->entries)};
    sn_term like = {.shape = {leaf->geometry.shape[0], leaf->geometry.shape[1]},
                    .dtype = leaf->dtype,
                    .layout = leaf->layout,
                    .pattern = leaf->pattern};
    return sn_term_structured(graph, leaf->has_values || !leaf->entries ? sn_term_load(graph, &place) : NULL, &like);
}

static sn_term *temp_term(builder *b, uint32_t node, const char *name) {
    const struct node_state *state = &b->states[node];
    if (!state->held)
        sn_refuse(b->graph, SN_ERR_ARGUMENT, "%s is read before a statement of this run sets it",
                  name ? name : "a temporary");
    if (!state->in_memory) return state->held;
    sn_place place = sn_load_place(state->held);
    return sn_term_load(b->graph, &place);
}

static const sn_op *op_of(const sn_form_node *node) {
    sn_op_id id = (sn_op_id)(SN_HEAD_CODE(node->head) & 255);
    return id == SN_OP_USER ? (const sn_op *)(uintptr_t)node->params[0]
                            : sn_op_by_id(id); // NOLINT(performance-no-int-to-ptr)
}

static sn_reduction reduction_of(const sn_form_node *node) {
    return (sn_reduction)(SN_HEAD_CODE(node->head) >> 8 & 255);
}

// What messages call the node. Views name themselves.
static const char *title_of(const sn_form_node *node) {
    uint32_t code = SN_HEAD_CODE(node->head);
    switch (SN_HEAD_KIND(node->head)) {
    case SN_N_MAP: return op_of(node)->name;
    case SN_N_CAST: return "astype";
    case SN_N_DOT: return "dot";
    case SN_N_PAD: return "pad";
    case SN_N_CONCAT: return "concatenate";
    case SN_N_UNWINDOW: return "windows";
    case SN_N_GATHER: return "gather";
    case SN_N_INDEX: return "index";
    case SN_N_COUNT: return sn_reduction_name((sn_reduction)code);
    case SN_N_RANDOM: return code ? "normal" : "uniform";
    case SN_N_REDUCE: return sn_reduction_name(reduction_of(node));
    case SN_N_STRETCH: return "broadcast";
    case SN_N_RANK:
    case SN_N_SAME_SIZE: return (const char *)(uintptr_t)node->params[2]; // NOLINT(performance-no-int-to-ptr)
    default: return NULL;
    }
}

static int64_t size_along(const sn_graph *graph, const sn_term *x, int64_t axis) {
    return x->shape[sn_checked_axis(graph, axis, x)];
}

static sn_term *check_same_size(const sn_graph *graph, const sn_operand *operands, const int64_t *axes) {
    sn_term *x = operands[0].term;
    const sn_term *y = operands[1].term;
    int64_t size = size_along(graph, x, axes[0]);
    int64_t other = size_along(graph, y, axes[1]);
    if (size != other)
        sn_refuse(graph, SN_ERR_SHAPE, "the sizes %" PRId64 " (of %s) and %" PRId64 " (of %s) differ", size,
                  SN_SHAPE_OF(x), other, SN_SHAPE_OF(y));
    return x;
}

static sn_term *pad_term(sn_graph *graph, sn_term *x, sn_term *fill, const int64_t *params, bool along_every_axis) {
    if (!along_every_axis) return sn_term_pad(graph, x, fill, params[0], params[1], params[2]);
    for (int axis = 0; axis < x->rank; axis++) x = sn_term_pad(graph, x, fill, axis, params[1], params[2]);
    return x;
}

static sn_term *reduction_term(sn_graph *graph, const sn_form_node *node, sn_term *x, unsigned axes) {
    unsigned flags = SN_HEAD_CODE(node->head);
    if (flags & SN_OTHER_AXES) axes ^= (1U << x->rank) - 1;
    switch (reduction_of(node)) {
    case SN_VAR:
    case SN_STD: return sn_term_variance(graph, x, axes, flags);
    case SN_ARGMAX:
    case SN_ARGMIN: return sn_term_position(graph, op_of(node), x, axes, flags);
    default: return sn_term_reduce(graph, op_of(node), x, axes, flags);
    }
}

static sn_term *operation_term(sn_graph *graph, const sn_form_node *node, const sn_operand *operands) {
    uint32_t code = SN_HEAD_CODE(node->head);
    const int64_t *p = node->params;
    sn_ints list = {p, SN_HEAD_PARAMS(node->head)};
    sn_term *x = operands[0].term;
    sn_term *y = operands[SN_HEAD_OPERANDS(node->head) > 1].term;
    assert(x && y);
    switch (SN_HEAD_KIND(node->head)) {
    case SN_N_MAP: return sn_term_map(graph, op_of(node), operands);
    case SN_N_CAST: return code == SN_ANY_FLOAT ? sn_term_floating(graph, x) : sn_term_cast(graph, x, (sn_dtype)code);
    case SN_N_DOT: return sn_term_dot(graph, operands);
    case SN_N_VIEW: return sn_term_view(graph, x, (sn_view_kind)code, list);
    case SN_N_PAD: return pad_term(graph, x, operands[1].term, p, code);
    case SN_N_CONCAT: return sn_term_concat(graph, operands, SN_HEAD_OPERANDS(node->head), p[0], code);
    case SN_N_UNWINDOW:
        return sn_term_unwindow(graph, x, sn_checked_axis(graph, p[0], x), p[1], p[2], size_along(graph, y, p[3]));
    case SN_N_GATHER: return sn_term_gather(graph, operands, list, code);
    case SN_N_INDEX: return sn_term_index(graph, x, sn_checked_axes(graph, list, x));
    case SN_N_COUNT: return sn_term_size(graph, sn_count_along(x, sn_checked_axes(graph, list, x)));
    case SN_N_ZERO: return sn_term_integer(graph, 0);
    case SN_N_RANDOM: return sn_term_random(graph, x, y, operands[2].term, code);
    case SN_N_REDUCE: return reduction_term(graph, node, x, sn_checked_axes(graph, list, x));
    case SN_N_STRETCH: return sn_term_stretch(graph, operands);
    case SN_N_SAME_SIZE: return check_same_size(graph, operands, p);
    case SN_N_RANK:
        if (x->rank < p[0] || x->rank > p[1]) sn_refuse(graph, SN_ERR_SHAPE, "the value is %s", SN_SHAPE_OF(x));
        return x;
    default: return x;
    }
}

// `name` is that of the node's parent, if that is an sn_as.
static sn_operand make_value(builder *b, uint32_t position, const char *name) {
    const sn_form_node *node = &b->nodes[position];
    b->graph->site = node->site ? node->site : b->site;
    b->graph->doing = title_of(node);
    if (SN_HEAD_KIND(node->head) == SN_N_LEAF) return (sn_operand){leaf_term(b, (int)node->leaf, name), NULL};
    if (SN_HEAD_KIND(node->head) == SN_N_TEMP) return (sn_operand){temp_term(b, position, name), NULL};

    sn_operand operands[SN_MAX_OPERANDS] = {{0}};
    for (int i = 0; i < SN_HEAD_OPERANDS(node->head); i++) operands[i] = b->states[node->operands[i]].value;
    bool named = SN_HEAD_KIND(node->head) == SN_N_NAMED;
    return (sn_operand){operation_term(b->graph, node, operands), named ? (const char *)node->params : NULL};
}

static bool is_end(const sn_form_node *node) {
    return SN_HEAD_KIND(node->head) == SN_N_LEAF || SN_HEAD_KIND(node->head) == SN_N_TEMP;
}

// A number that a leaf or temporary shares with all that a write to it may change.
static size_t owner_of(const builder *b, uint32_t position) {
    const sn_form_node *node = &b->nodes[position];
    if (SN_HEAD_KIND(node->head) == SN_N_TEMP) return (size_t)b->graph->leaf_count + position;
    return (size_t)b->leaves[b->leaves[node->leaf].twin].group;
}

// An expression that many statements share is evaluated again only when something that it reads is written.
static bool is_evaluated(const builder *b, uint32_t position) {
    return b->states[position].round == b->round || b->states[position].expires > b->statement;
}

static int expiry_of(const builder *b, uint32_t position) {
    const sn_form_node *node = &b->nodes[position];
    int expires = is_end(node) ? b->next_write[owner_of(b, position)] : INT_MAX;
    for (int i = 0; i < SN_HEAD_OPERANDS(node->head); i++)
        if (b->states[node->operands[i]].expires < expires) expires = b->states[node->operands[i]].expires;
    return expires;
}

// Works from a list, for a tree may be far deeper than the stack.
static sn_operand evaluate(builder *b, uint32_t root) {
    SN_PUSH(b->graph->arena, b->pending, root);
    while (b->pending.count) {
        uint32_t position = b->pending.at[b->pending.count - 1];
        const sn_form_node *node = &b->nodes[position];
        int waiting = 0;
        while (waiting < SN_HEAD_OPERANDS(node->head) && is_evaluated(b, node->operands[waiting])) waiting++;
        if (waiting < SN_HEAD_OPERANDS(node->head)) {
            SN_PUSH(b->graph->arena, b->pending, node->operands[waiting]);
            continue;
        }
        const sn_form_node *parent = --b->pending.count ? &b->nodes[b->pending.at[b->pending.count - 1]] : NULL;
        bool named = parent && SN_HEAD_KIND(parent->head) == SN_N_NAMED;
        b->states[position].value = make_value(b, position, named ? (const char *)parent->params : NULL);
        b->states[position].round = b->round;
        b->states[position].expires = expiry_of(b, position);
    }
    b->graph->site = b->site;
    b->graph->doing = "assign";
    assert(b->states[root].value.term);
    return b->states[root].value;
}

static void add_statement(builder *b, sn_statement statement) {
    sn_graph *graph = b->graph;
    statement.site = b->site;
    if (statement.destination) {
        int group = graph->buffers.at[sn_load_place(statement.destination).buffer].group;
        SN_PUSH(graph->arena, graph->buffers.at[group].writes, graph->statements.count);
    }
    SN_PUSH(graph->arena, graph->statements, statement);
    graph->now++;
    b->round++;
}

static const sn_op *combiner(sn_assignment assignment) {
    static const sn_op *const ops[] = {
        [SN_SET_ADD] = sn_op_add, [SN_SET_SUB] = sn_op_sub, [SN_SET_MUL] = sn_op_mul, [SN_SET_DIV] = sn_op_div};
    return ops[assignment];
}

static void assign_temp(builder *b, uint32_t temp, uint32_t destination, sn_assignment assignment, uint32_t root) {
    sn_operand value = evaluate(b, root);
    if (assignment != SN_SET)
        value.term = sn_term_map(b->graph, combiner(assignment), (sn_operand[]){evaluate(b, destination), value});
    sn_term *held = sn_term_let(b->graph, value.term);
    b->states[temp].held = held;
    b->states[temp].in_memory = false;
    add_statement(b, (sn_statement){.value = held});
}

// A temporary that is about to be written in part needs memory to be written in.
static void spill_temp(builder *b, uint32_t temp) {
    struct node_state *state = &b->states[temp];
    if (!state->held || state->in_memory) return;
    sn_term *value = state->held;
    if (sn_is_sparse(value->layout)) sn_refuse_dense(b->graph, "a part of a temporary is written");
    sn_dtype dtype = sn_is_half(value->dtype) ? SN_F32 : value->dtype;
    sn_place place = sn_graph_temporary(b->graph, dtype, value->rank, value->shape);
    state->held = sn_term_load(b->graph, &place);
    state->in_memory = true;
    if (sn_term_count(value)) add_statement(b, (sn_statement){.value = value, .destination = state->held});
    b->round++;
}

static void check_destination(const sn_graph *graph, const sn_term *memory, const char *name) {
    if (memory->kind != SN_T_LOAD && memory->has_layout)
        sn_refuse(graph, SN_ERR_ARGUMENT, "%s is a part of a packed matrix: write all of it, or a part of sn_values",
                  name);
    if (memory->kind != SN_T_LOAD)
        sn_refuse(graph, SN_ERR_ARGUMENT, "%s is not a tensor, a view of one or a temporary, so it cannot be written",
                  name);
    sn_place place = sn_load_place(memory);
    if (graph->buffers.at[place.buffer].read_only) sn_refuse(graph, SN_ERR_ARGUMENT, "%s is read-only", name);
    sn_region region = sn_place_region(graph, &place);
    if (sn_term_count(memory) && sn_region_overlaps_itself(&region))
        sn_refuse(graph, SN_ERR_OVERLAP, "%s (%s) has elements that overlap each other", name, SN_SHAPE_OF(memory));
}

// The statement becomes one on the matrix's values.
static void sample_statement(sn_graph *graph, sn_statement *statement) {
    if (sn_match_packed_update(graph, statement)) return;
    const sn_term *matrix = statement->destination;
    statement->destination = sn_structured_values(graph, matrix);
    statement->value = sn_term_sample(graph, statement->value, matrix);
}

static void assign_memory(builder *b, uint32_t destination_root, sn_assignment assignment, uint32_t value_root) {
    sn_graph *graph = b->graph;
    sn_operand destination = evaluate(b, destination_root);
    sn_operand source = evaluate(b, value_root);
    const char *name = destination.name ? destination.name : "the destination";
    sn_term *target = destination.term;
    sn_statement statement = {.destination = target, .scatter = target->kind == SN_T_GATHER ? target : NULL};
    if (statement.scatter) statement.destination = target->operands[0];
    bool structured = target->kind == SN_T_SPARSE || target->kind == SN_T_PACKED;
    if (structured && !sn_structured_values(graph, target))
        sn_refuse(graph, SN_ERR_ARGUMENT, "%s is only a pattern, and has no values to write", name);
    check_destination(graph, structured ? sn_structured_values(graph, target) : statement.destination, name);

    sn_term *value = sn_term_fitted(graph, source.term, target->rank, target->shape);
    if (!value)
        sn_refuse(graph, SN_ERR_SHAPE, "%s is %s but %s is %s: it does not broadcast to that", name,
                  SN_SHAPE_OF(target), source.name ? source.name : "the value", SN_SHAPE_OF(source.term));
    statement.adds = statement.scatter && (assignment == SN_SET_ADD || assignment == SN_SET_SUB);
    if (assignment != SN_SET) graph->doing = combiner(assignment)->name;
    // The values are converted before they are added, so 5 + -0.5 would give 5 where a plain statement gives 4.
    if (statement.adds && sn_is_float(value->dtype) && !sn_is_float(target->dtype))
        sn_refuse(graph, SN_ERR_DTYPE, "%s is %s, and a scatter cannot add floats to that: convert them with astype",
                  name, sn_dtype_name(target->dtype));
    if (assignment != SN_SET && !statement.adds) value = sn_term_binary(graph, combiner(assignment), target, value);
    if (statement.scatter)
        value = sn_term_cast(graph, value, statement.adds && sn_is_half(target->dtype) ? SN_F32 : target->dtype);
    if (statement.adds && assignment == SN_SET_SUB) value = sn_term_unary(graph, sn_op_neg, value);
    statement.value = value;
    if (structured) sample_statement(graph, &statement);
    if (sn_is_sparse(statement.value->layout)) sn_refuse_dense(graph, "the destination is dense");
    if (sn_term_count(structured ? statement.destination : target)) add_statement(b, statement);
}

static void build_statement(builder *b, uint32_t destination, sn_assignment assignment, uint32_t value) {
    sn_graph *graph = b->graph;
    graph->site = b->site;
    graph->doing = "assign";
    if (assignment == SN_QUERY) {
        sn_term *query = evaluate(b, value).term;
        if (sn_is_sparse(query->layout)) sn_check_sparse(graph, query);
        SN_PUSH(graph->arena, graph->queries, query);
        return;
    }
    if ((unsigned)assignment > SN_SET_DIV)
        sn_refuse(graph, SN_ERR_ARGUMENT, "%d is not an assignment", (int)assignment);

    // Follow the destination down to what it is a part of.
    uint32_t base = destination;
    bool whole = true;
    while (!is_end(&b->nodes[base])) {
        sn_node_kind kind = SN_HEAD_KIND(b->nodes[base].head);
        if (kind != SN_N_NAMED && kind != SN_N_VIEW && kind != SN_N_GATHER && kind != SN_N_SAME_SIZE)
            sn_refuse(graph, SN_ERR_ARGUMENT, "the destination is the result of %s, which cannot be written",
                      title_of(&b->nodes[base]));
        whole &= kind == SN_N_NAMED;
        base = b->nodes[base].operands[0];
    }
    bool temp = SN_HEAD_KIND(b->nodes[base].head) == SN_N_TEMP;
    if (temp && !whole) spill_temp(b, base);
    if (temp && whole)
        assign_temp(b, base, destination, assignment, value);
    else
        assign_memory(b, destination, assignment, value);
}

// The owner that a statement writes, and the next statement that writes it too.
typedef struct write_link {
    size_t owner;
    int next;
} write_link;

static write_link *link_writes(builder *b, const sn_form *form, const uint32_t *roots) {
    size_t owners = form->leaf_count + sn_form_nodes(form);
    b->next_write = SN_TAKE(b->graph->arena, int, owners);
    for (size_t i = 0; i < owners; i++) b->next_write[i] = INT_MAX;
    write_link *links = SN_TAKE(b->graph->arena, write_link, sn_form_statements(form));
    for (size_t i = sn_form_statements(form); i-- > 0;) {
        uint32_t base = roots[2 * i];
        while (!is_end(&b->nodes[base])) base = b->nodes[base].operands[0];
        size_t owner = owner_of(b, base);
        links[i] = (write_link){owner, b->next_write[owner]};
        b->next_write[owner] = (int)i;
    }
    return links;
}

void sn_graph_build(sn_graph *graph, const sn_form *form, const sn_binding *binding) {
    sn_arena *arena = graph->arena;
    size_t count = sn_form_statements(form);
    sn_form_node *nodes = SN_TAKE(arena, sn_form_node, sn_form_nodes(form));
    uint32_t *roots = SN_TAKE(arena, uint32_t, 2 * count);
    if (!sn_form_decode(form, nodes, SN_TAKE(arena, uint32_t, sn_form_nodes(form)), roots))
        sn_arena_escape(arena, sn_fail_memory());

    sn_bound_leaf *leaves = SN_TAKE(arena, sn_bound_leaf, form->leaf_count);
    sn_binding_decode(binding, leaves, form->leaf_count);
    graph->leaves = leaves;
    graph->leaf_count = (int)form->leaf_count;
    for (int i = 0; i < graph->leaf_count; i++) {
        const sn_bound_leaf *leaf = &leaves[i];
        // Terms that are made before the first tensor is met need the device too.
        if (!leaf->is_number) graph->device = leaf->device;
        SN_PUSH(
            arena, graph->buffers,
            (sn_buffer){
                .group = leaf->group, .address = leaf->address, .align = leaf->align, .read_only = leaf->read_only});
    }

    builder b = {.graph = graph, .nodes = nodes, .leaves = leaves, .round = 1};
    b.states = SN_TAKE(arena, struct node_state, sn_form_nodes(form));
    const write_link *links = link_writes(&b, form, roots);
    const char *caller = graph->site;
    for (size_t i = 0; i < count; i++) {
        b.statement = (int)i;
        b.site = form->sites[i] ? form->sites[i] : caller;
        build_statement(&b, roots[2 * i], (sn_assignment)form->words[1 + i], roots[2 * i + 1]);
        b.next_write[links[i].owner] = links[i].next;
    }
    graph->site = caller;
    graph->doing = NULL;
}
