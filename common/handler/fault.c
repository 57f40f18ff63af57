#include "common/handler/fault.h"

/*
 * The first prefix that fits counts. Outages are not here: a handler can raise any code, so the
 * executor tells them apart by whether the database then accepts a write.
 */
static const struct rule {
    const char *prefix;
    enum fault_class class;
    const char *meaning;
} rules[] = {
    {"40001", FAULT_CONFLICT, "serialization failure"},
    {SQLSTATE_DEADLOCK, FAULT_CONFLICT, "deadlock"},
    {"55P03", FAULT_CONFLICT, "lock timeout"},
    {SQLSTATE_STALE, FAULT_CONFLICT, "stale version"},
    {"26000", FAULT_CONFLICT, "a handler has dropped the prepared statements"},

    {"23503", FAULT_RETRY, "foreign key violation"}, /* the other row may be about to come */
    {"23", FAULT_INCIDENT, "violated constraint"},
    {"22", FAULT_INCIDENT, "bad data"},
    {SQLSTATE_ILLEGAL, FAULT_INCIDENT, "illegal transition"},
    {SQLSTATE_BAD_RESULT, FAULT_INCIDENT, "the result is not an outcome"},
    {SQLSTATE_BAD_INPUT, FAULT_INCIDENT, nullptr},
    {SQLSTATE_REJECT, FAULT_INCIDENT, "lockstep.reject"},
    {SQLSTATE_POISON, FAULT_INCIDENT, nullptr},
    {SQLSTATE_FOREIGN, FAULT_INCIDENT, nullptr},

    {"42501", FAULT_CODE, "missing privilege"},
    {"42", FAULT_CODE, "the SQL does not fit the schema"},
    {"3F", FAULT_CODE, "missing schema"},
    {"0A", FAULT_CODE, "unsupported feature"},

    {SQLSTATE_TIMEOUT, FAULT_RETRY, "timeout"},
    {"P0001", FAULT_RETRY, "raised by the handler"},
    {"P0002", FAULT_RETRY, "row not found"},
    {SQLSTATE_FAIL, FAULT_RETRY, "lockstep.fail"},
    {"", FAULT_RETRY, nullptr},
};

static const struct rule *find_rule(const char *sqlstate)
{
    const struct rule *rule = rules;

    while (!g_str_has_prefix(sqlstate, rule->prefix))
        rule++;
    return rule;
}

enum fault_class fault_class(const char *sqlstate)
{
    return find_rule(sqlstate)->class;
}

const char *fault_meaning(const char *sqlstate)
{
    return find_rule(sqlstate)->meaning;
}
