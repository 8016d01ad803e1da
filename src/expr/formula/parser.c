// A recursive-descent parser with Python's precedence. Each function leaves its tree's root as the script's last node.
// Only nesting recurses: a run of operators, indices or methods is a loop.
#include <stdlib.h>

#include "expr/formula/caret.h"
#include "expr/formula/lexer.h"
#include "expr/formula/script.h"

typedef struct parser {
    sn_script *script;
    sn_lexer lexer;
    sn_token token; // the next one to use
    int nesting, node_capacity, sentence_capacity;
} parser;

typedef struct children {
    int first, last;
} children;

#define NO_CHILDREN ((children){SN_NO_SYNTAX, SN_NO_SYNTAX})
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define FAIL(p, at, ...) sn_caret_fail(SN_ERR_SYNTAX, (p)->script->text, at, __VA_ARGS__)

enum { COMPARISON = 1, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT, POWER };

typedef struct infix {
    const char *symbol;
    const sn_op *op;
    int precedence;
    sn_assignment in_place; // what `symbol=` does, or SN_SET if it is short for `d = d symbol e`
} infix;

static const infix infixes[] = {
    {"<", sn_op_lt, COMPARISON, SN_SET},   {"<=", sn_op_le, COMPARISON, SN_SET},
    {">", sn_op_gt, COMPARISON, SN_SET},   {">=", sn_op_ge, COMPARISON, SN_SET},
    {"==", sn_op_eq, COMPARISON, SN_SET},  {"!=", sn_op_ne, COMPARISON, SN_SET},
    {"|", sn_op_bit_or, BIT_OR, SN_SET},   {"^", sn_op_bit_xor, BIT_XOR, SN_SET},
    {"&", sn_op_bit_and, BIT_AND, SN_SET}, {"+", sn_op_add, SUM, SN_SET_ADD},
    {"-", sn_op_sub, SUM, SN_SET_SUB},     {"*", sn_op_mul, PRODUCT, SN_SET_MUL},
    {"/", sn_op_div, PRODUCT, SN_SET_DIV}, {"//", sn_op_floordiv, PRODUCT, SN_SET},
    {"%", sn_op_mod, PRODUCT, SN_SET},     {"@", NULL, PRODUCT, SN_SET},
    {"**", sn_op_pow, POWER, SN_SET},
};

// What Python and C programmers may try, and what to write instead.
static const struct {
    const char *token, *advice;
} refusals[] = {
    {"and", "write (a) & (b)"},
    {"&&", "write (a) & (b)"},
    {"or", "write (a) | (b)"},
    {"||", "write (a) | (b)"},
    {"not", "write ~(a)"},
    {"!", "write ~(a)"},
    {"if", "write where(c, a, b)"},
    {"?", "write where(c, a, b)"},
    {"<<", "multiply by 2**n"},
    {">>", "write a // 2**n"},
    {"for", "loop in the program that runs the formula"},
    {"while", "loop in the program that runs the formula"},
    {"lambda", "bind an op"},
};

static sn_status parse_expression(parser *p);
static sn_status parse_unary(parser *p);

static sn_status advance(parser *p) {
    SN_TRY(sn_lexer_read(&p->lexer, &p->token));
    for (size_t i = 0; i < LENGTH(refusals); i++)
        if (sn_span_is(p->token.span, refusals[i].token))
            return FAIL(p, p->token.span.text, "formulas have no '%s': %s", refusals[i].token, refusals[i].advice);
    return SN_OK;
}

static bool at(const parser *p, const char *text) {
    return sn_span_is(p->token.span, text);
}

// The text of a token after the next one, or none if it cannot be read: advance reports that.
static sn_span peek(const parser *p, int distance) {
    sn_lexer lexer = p->lexer;
    sn_token token = p->token;
    while (distance--)
        if (sn_lexer_read(&lexer, &token) != SN_OK) return (sn_span){0};
    return token.span;
}

static sn_status fail_expecting(const parser *p, const char *what) {
    sn_span found = p->token.span;
    if (p->token.kind == SN_TOKEN_END) return FAIL(p, found.text, "expected %s, but the formula ends", what);
    if (p->token.kind == SN_TOKEN_SEPARATOR) return FAIL(p, found.text, "expected %s, but the statement ends", what);
    return FAIL(p, found.text, "expected %s, but found '%.*s'", what, SN_QUOTED(found));
}

// Returns the array with room for one more element, or NULL.
static void *make_room(void *array, int count, int *capacity, size_t element_bytes) {
    if (count < *capacity) return array;
    *capacity = 2 * count + 8;
    return realloc(array, (size_t)*capacity * element_bytes);
}

static int root(const parser *p) {
    return p->script->node_count - 1;
}

static sn_syntax *root_node(const parser *p) {
    return &p->script->nodes[root(p)];
}

static sn_status add_node(parser *p, sn_syntax_kind kind, sn_span token, children list) {
    sn_script *script = p->script;
    sn_syntax *nodes = make_room(script->nodes, script->node_count, &p->node_capacity, sizeof *nodes);
    if (!nodes) return sn_fail_memory();
    script->nodes = nodes;
    nodes[script->node_count++] =
        (sn_syntax){.kind = kind, .child = list.first, .sibling = SN_NO_SYNTAX, .token = token};
    return SN_OK;
}

// Adds the tree that was just parsed to a list.
static void adopt(const parser *p, children *list) {
    if (list->first == SN_NO_SYNTAX)
        list->first = root(p);
    else
        p->script->nodes[list->last].sibling = root(p);
    list->last = root(p);
}

static children just_parsed(const parser *p) {
    return (children){root(p), root(p)};
}

// Applies an operator to those listed and the tree that was just parsed.
static sn_status add_operator(parser *p, const sn_op *op, sn_span token, children operands) {
    adopt(p, &operands);
    SN_TRY(add_node(p, SN_SYNTAX_OPERATOR, token, operands));
    root_node(p)->op = op;
    return SN_OK;
}

// list = opening (item ("," item)* ","?)? closing
static sn_status parse_list(parser *p, sn_status (*parse_item)(parser *), children *list, bool *has_comma) {
    const char *opening = p->token.span.text;
    const char *closing = *opening == '(' ? ")" : "]";
    *has_comma = false;
    SN_TRY(advance(p));
    while (!at(p, closing)) {
        if (p->token.kind == SN_TOKEN_END) return FAIL(p, opening, "this '%c' is never closed", *opening);
        SN_TRY(parse_item(p));
        adopt(p, list);
        if (at(p, ",")) {
            *has_comma = true;
            SN_TRY(advance(p));
        } else if (!at(p, closing) && p->token.kind != SN_TOKEN_END) {
            return fail_expecting(p, *opening == '(' ? "',' or ')'" : "',' or ']'");
        }
    }
    return advance(p);
}

// argument = (name "=")? expression
static sn_status parse_argument(parser *p) {
    sn_span keyword = {0};
    if (p->token.kind == SN_TOKEN_NAME && sn_span_is(peek(p, 1), "=")) {
        keyword = p->token.span;
        SN_TRY(advance(p));
        SN_TRY(advance(p));
    }
    SN_TRY(parse_expression(p));
    root_node(p)->keyword = keyword;
    return SN_OK;
}

// A name, with arguments if a bracket follows. `called` and `bare` are its kinds with and without them.
static sn_status parse_name(parser *p, sn_syntax_kind called, sn_syntax_kind bare, children arguments) {
    sn_span name = p->token.span;
    if (p->token.kind != SN_TOKEN_NAME) return fail_expecting(p, "a name");
    SN_TRY(advance(p));
    if (!at(p, "(")) return add_node(p, bare, name, arguments);
    bool has_comma;
    SN_TRY(parse_list(p, parse_argument, &arguments, &has_comma));
    return add_node(p, called, name, arguments);
}

// word = "np."? name ("(" arguments ")")?
static sn_status parse_word(parser *p) {
    bool qualified = at(p, "np") && sn_span_is(peek(p, 1), ".") && !sn_span_is(peek(p, 2), "T");
    if (qualified) {
        SN_TRY(advance(p));
        SN_TRY(advance(p));
    }
    SN_TRY(parse_name(p, SN_SYNTAX_CALL, SN_SYNTAX_NAME, NO_CHILDREN));
    root_node(p)->qualified = qualified;
    return SN_OK;
}

// atom = number | "..." | word | "(" expressions ")" | "[" expressions "]"
static sn_status parse_atom(parser *p) {
    sn_token token = p->token;
    if (token.kind == SN_TOKEN_NAME) return parse_word(p);
    if (token.kind == SN_TOKEN_NUMBER || at(p, "...")) {
        SN_TRY(add_node(p, at(p, "...") ? SN_SYNTAX_ELLIPSIS : SN_SYNTAX_NUMBER, token.span, NO_CHILDREN));
        root_node(p)->number = token.number;
        return advance(p);
    }
    if (!at(p, "(") && !at(p, "[")) return fail_expecting(p, "a value");

    sn_syntax_kind kind = at(p, "(") ? SN_SYNTAX_TUPLE : SN_SYNTAX_LIST;
    children items = NO_CHILDREN;
    bool has_comma;
    SN_TRY(parse_list(p, parse_expression, &items, &has_comma));
    bool only_groups = kind == SN_SYNTAX_TUPLE && items.first != SN_NO_SYNTAX && !has_comma;
    return only_groups ? SN_OK : add_node(p, kind, token.span, items);
}

static sn_status parse_bound(parser *p, children *bounds) {
    bool left_out = at(p, ":") || at(p, ",") || at(p, "]") || p->token.kind == SN_TOKEN_END;
    SN_TRY(left_out ? add_node(p, SN_SYNTAX_NONE, p->token.span, NO_CHILDREN) : parse_expression(p));
    adopt(p, bounds);
    return SN_OK;
}

// index = expression | expression? ":" expression? (":" expression?)?
static sn_status parse_index(parser *p) {
    if (at(p, ",")) return fail_expecting(p, "an index");
    children bounds = NO_CHILDREN;
    SN_TRY(parse_bound(p, &bounds));
    if (!at(p, ":")) return SN_OK;

    sn_span colon = p->token.span;
    SN_TRY(advance(p));
    SN_TRY(parse_bound(p, &bounds));
    if (at(p, ":")) {
        SN_TRY(advance(p));
        SN_TRY(parse_bound(p, &bounds));
    } else {
        SN_TRY(add_node(p, SN_SYNTAX_NONE, colon, NO_CHILDREN));
        adopt(p, &bounds);
    }
    return add_node(p, SN_SYNTAX_SLICE, colon, bounds);
}

static sn_status parse_subscript(parser *p) {
    sn_span bracket = p->token.span;
    children parts = just_parsed(p), indices = NO_CHILDREN;
    bool has_comma;
    SN_TRY(parse_list(p, parse_index, &indices, &has_comma));
    if (indices.first == SN_NO_SYNTAX) return FAIL(p, bracket.text, "these brackets hold no index");
    if (has_comma) SN_TRY(add_node(p, SN_SYNTAX_TUPLE, bracket, indices));
    adopt(p, &parts);
    return add_node(p, SN_SYNTAX_SUBSCRIPT, bracket, parts);
}

// primary = atom ("[" indices "]" | "." name ("(" arguments ")")?)*
static sn_status parse_primary(parser *p) {
    SN_TRY(parse_atom(p));
    for (;;) {
        if (at(p, "[")) {
            SN_TRY(parse_subscript(p));
        } else if (at(p, ".")) {
            SN_TRY(advance(p));
            SN_TRY(parse_name(p, SN_SYNTAX_METHOD, SN_SYNTAX_ATTRIBUTE, just_parsed(p)));
        } else {
            return SN_OK;
        }
    }
}

// power = primary ("**" unary)?
static sn_status parse_power(parser *p) {
    SN_TRY(parse_primary(p));
    if (!at(p, "**")) return SN_OK;
    sn_span token = p->token.span;
    children base = just_parsed(p);
    SN_TRY(advance(p));
    SN_TRY(parse_unary(p));
    return add_operator(p, sn_op_pow, token, base);
}

static sn_status parse_signed(parser *p) {
    sn_span sign = p->token.span;
    SN_TRY(advance(p));
    SN_TRY(parse_unary(p));
    if (*sign.text == '+') return SN_OK;
    return add_operator(p, *sign.text == '-' ? sn_op_neg : sn_op_bit_not, sign, NO_CHILDREN);
}

// unary = ("+" | "-" | "~") unary | power
// All recursion passes through here, which bounds the stack.
static sn_status parse_unary(parser *p) {
    if (p->nesting > SN_MAX_FORMULA_NESTING)
        return sn_caret_fail(SN_ERR_LIMIT, p->script->text, p->token.span.text,
                             "brackets, signs and exponents may nest at most %d deep", SN_MAX_FORMULA_NESTING);
    p->nesting++;
    sn_status status = at(p, "+") || at(p, "-") || at(p, "~") ? parse_signed(p) : parse_power(p);
    p->nesting--;
    return status;
}

static const infix *find_infix(sn_span symbol) {
    for (size_t i = 0; i < LENGTH(infixes); i++)
        if (sn_span_is(symbol, infixes[i].symbol)) return &infixes[i];
    return NULL;
}

// binary = unary (infix binary)*, for the operators of at least this precedence
static sn_status parse_binary(parser *p, int lowest) {
    SN_TRY(parse_unary(p));
    bool compared = false;
    for (;;) {
        sn_span token = p->token.span;
        const infix *found = find_infix(token);
        if (!found || found->precedence < lowest) return SN_OK;
        if (compared)
            return FAIL(p, token.text, "comparisons cannot be chained: write (a < b) & (b < c), with the brackets");
        compared = found->precedence == COMPARISON;
        children left = just_parsed(p);
        SN_TRY(advance(p));
        SN_TRY(parse_binary(p, found->precedence + 1));
        SN_TRY(add_operator(p, found->op, token, left));
    }
}

static sn_status parse_expression(parser *p) {
    return parse_binary(p, COMPARISON);
}

// The operator of a token such as `+=`, or NULL.
static const infix *find_in_place(sn_span token) {
    if (token.length < 2 || token.text[token.length - 1] != '=') return NULL;
    const infix *found = find_infix((sn_span){token.text, token.length - 1});
    return found && found->precedence != COMPARISON ? found : NULL;
}

static sn_status add_sentence(parser *p, sn_sentence sentence) {
    sn_script *script = p->script;
    sn_sentence *all = make_room(script->sentences, script->sentence_count, &p->sentence_capacity, sizeof *all);
    if (!all) return sn_fail_memory();
    script->sentences = all;
    all[script->sentence_count++] = sentence;
    return SN_OK;
}

// statement = primary ("=" | infix "=") expression
static sn_status parse_statement(parser *p) {
    sn_sentence sentence = {.first = p->script->node_count, .assignment = SN_SET};
    if (p->token.kind != SN_TOKEN_NAME) return fail_expecting(p, "a name to assign to");
    SN_TRY(parse_primary(p));
    sentence.target = root(p);

    sn_span sign = p->token.span;
    const infix *in_place = find_in_place(sign);
    if (at(p, ",")) return FAIL(p, sign.text, "a statement has one destination: write 'a = ...; b = ...'");
    if (!in_place && !at(p, "=")) return fail_expecting(p, "an assignment, as in 'd = x + y'");
    sentence.sign = sign.text;
    children target = just_parsed(p);
    SN_TRY(advance(p));
    SN_TRY(parse_expression(p));
    if (in_place) sentence.assignment = in_place->in_place;
    if (in_place && in_place->in_place == SN_SET) SN_TRY(add_operator(p, in_place->op, sign, target));
    sentence.value = root(p);

    if (at(p, "=")) return FAIL(p, p->token.span.text, "a statement has one '='; to compare, write '=='");
    if (p->token.kind != SN_TOKEN_END && p->token.kind != SN_TOKEN_SEPARATOR)
        return fail_expecting(p, "an operator or the end of the statement");
    return add_sentence(p, sentence);
}

// formula = statement? (separator statement?)*
sn_status sn_script_parse(sn_script *script, const char *text) {
    *script = (sn_script){0};
    if (strnlen(text, SN_MAX_FORMULA_BYTES + 1) > SN_MAX_FORMULA_BYTES)
        return sn_fail(SN_ERR_LIMIT, "formula", "the text may have at most %d bytes", SN_MAX_FORMULA_BYTES);
    script->text = strdup(text);
    if (!script->text) return sn_fail_memory();

    parser p = {.script = script, .lexer = sn_lexer_start(script->text)};
    SN_TRY(advance(&p));
    while (p.token.kind != SN_TOKEN_END) SN_TRY(p.token.kind == SN_TOKEN_SEPARATOR ? advance(&p) : parse_statement(&p));
    return script->sentence_count > 0 ? SN_OK : fail_expecting(&p, "a statement");
}

void sn_script_free(sn_script *script) {
    free(script->text);
    free(script->nodes);
    free(script->sentences);
    free(script->variables);
    *script = (sn_script){0};
}
