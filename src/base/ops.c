#include <string.h>

#include <sinter/op.h>

#define DEFINE(ID, op, operands, type_rule, work) \
    const sn_op sn_op_##op[1] = { \
        {.id = SN_OP_##ID, .name = #op, .arity = (operands), .rule = SN_RULE_##type_rule, .cost = (work)}};
SN_OP_TABLE(DEFINE)

#define LIST(ID, op, operands, type_rule, work) sn_op_##op,
static const sn_op *const built_in[] = {SN_OP_TABLE(LIST)};

const sn_op *sn_op_by_id(sn_op_id id) {
    return (unsigned)id < SN_OP_USER ? built_in[id] : NULL;
}

const sn_op *sn_op_by_name(const char *name) {
    for (int id = 0; name && id < SN_OP_USER; id++)
        if (strcmp(built_in[id]->name, name) == 0) return built_in[id];
    return NULL;
}
