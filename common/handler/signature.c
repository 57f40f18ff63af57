#include "common/handler/signature.h"

/* In each statement, @ stands in turn for the result's select list, the call, the check that the
 * function is unchanged, and whether to wait for the disk. */
#define RECORD_JOB(from)                                                                           \
    "insert into lockstep.job_records (engine, job_id, job_type, instance_id, process, "           \
    "definition, element, business_key, business_id, tenant, operation, cluster, correlation_id, " \
    "receipt, types, outcome, variables, error_code, error_message) select $1::text, $2::text, "   \
    "$3::text, "                                                                                   \
    "$4::text, $5::text, $6::text, $7::text, $8::text, $9::text, $10::text, $11::text, "           \
    "$12::text, $13::text, $17::bigint, @ from " from                                              \
    " where @ and " SET_CONTEXT("$14", "$15") " and ($16 or lockstep.job_is_new($1, $2, $11)) "    \
                                              "returning types, outcome, variables, error_code, "  \
                                              "error_message, lockstep.close_job(@, $18)"

/* A subquery that needs no row is evaluated once, before the function. */
#define SET_CONTEXT(audit, trace)                                                                  \
    "(select pg_catalog.set_config('lockstep.job', " audit ", true) is not null and (" trace       \
    "::text is null or "                                                                           \
    "pg_catalog.set_config('lockstep.traceparent', " trace ", true) is not null))"

static const struct use {
    const char *name;
    int parameters;
    const char *context;
    const char *statement;
} uses[USES] = {
    [USE_JOB] = {"job", JOB_PARAMETERS + 5, nullptr, RECORD_JOB("@ as r")},
    /* clang-format off */
    [USE_EVENT] = {"event", EVENT_PARAMETERS + 3, "lockstep.event_context($1, $4)",
        "select lockstep.finish_event($1, $4, outcome, message), outcome, null, null, null, notes "
        "from (select @, lockstep.close_job(true, $7) from @ as r "
        "where (select lockstep.take_event($1, $2, $3) where @ and " SET_CONTEXT("$5", "$6") ") "
        "offset 0) as o (types, outcome, variables, code, message, notes)"},
    [USE_COMMAND] = {"command", COMMAND_PARAMETERS + 2, "lockstep.command_context($1, $2, $3)",
        "select lockstep.close_command($1, $2, $3, $6, variables), outcome, variables, null, null, "
        "notes from (select @, lockstep.close_job(true) from @ as r "
        "where (select lockstep.open_command($1, $2, $3, $4, $5) "
        "where @ and " SET_CONTEXT("$7", "$8") ") "
        "offset 0) as o (types, outcome, variables, code, message, notes)"},
    /* clang-format on */
};

static const struct use applying = {
    "apply", JOB_PARAMETERS + 6, nullptr,
    RECORD_JOB("pg_catalog.jsonb_populate_record(null::lockstep.outcome, $19) as given, @ as r")};

#define GIVEN_RESULT "null, given.kind, given.variables, given.error_code, given.message"

static const struct use *use_of(const struct job_config *config)
{
    return config->kind == HANDLER_SQL ? &uses[config->use] : &applying;
}

const char *signature_use_name(const struct job_config *config)
{
    return use_of(config)->name;
}

static enum input_kind input_kind(const char *name)
{
    static const struct {
        const char *name;
        enum input_kind kind;
    } kinds[] = {
        {"smallint", INPUT_WHOLE}, {"integer", INPUT_WHOLE},   {"bigint", INPUT_WHOLE},
        {"json", INPUT_JSON},      {"array", INPUT_JSON},      {"composite", INPUT_JSON},
        {"bytes", INPUT_BYTES},    {"context", INPUT_CONTEXT}, {"outcome", INPUT_RESULT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (same(kinds[i].name, name))
            return kinds[i].kind;
    }
    return INPUT_TEXT;
}

static void statement_free(void *arg)
{
    struct pg_statement *statement = arg;

    g_free((char *)statement->sql);
    g_free(statement);
}

struct signature *signature_new(const struct job_config *config, const char *description,
                                GError **error)
{
    g_autoptr(json_object) parsed = json_from(description);
    json_object *inputs = json_member(parsed, "inputs"), *input;
    struct signature *signature;

    if (!inputs) {
        (void)fail(error, "%s", or_else(json_string(parsed, "problem"), "it cannot be described"));
        return nullptr;
    }
    signature = g_new0(struct signature, 1);
    signature->config = config;
    signature->description = json_object_get(parsed);
    signature->name = json_string(parsed, "name");
    signature->wants_context = config->kind != HANDLER_SQL; /* the contract has all of it */
    signature->inputs = g_new(struct input, json_length(inputs));
    signature->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, statement_free);
    JSON_EACH (input, inputs) {
        enum input_kind kind = input_kind(json_string(input, "kind"));

        signature->inputs[signature->input_count++] = (struct input){
            .name = json_string(input, "name"),
            .variable = json_string(input, "variable"),
            .kind = kind,
            .optional = json_flag(input, "optional"),
            .before = json_string(input, "before"),
            .after = json_string(input, "after"),
        };
        signature->wants_context |= kind == INPUT_CONTEXT;
        signature->wants_result |= kind == INPUT_RESULT;
    }
    return signature;
}

void signature_free(struct signature *signature)
{
    if (!signature)
        return;
    json_object_put(signature->description);
    g_hash_table_unref(signature->statements);
    g_free(signature->inputs);
    g_free(signature);
}

bool signature_wants_all(const struct signature *signature)
{
    char **names = signature->config->variables;

    return signature->wants_context && names && g_strv_contains((const char *const *)names, "*");
}

static void add_name(json_object *names, const char *name)
{
    json_object *known;

    JSON_EACH (known, names) {
        if (same(json_object_get_string(known), name))
            return;
    }
    json_object_array_add(names, json_object_new_string(name));
}

bool signature_add_variables(const struct signature *signature, json_object *names)
{
    const struct job_config *config = signature->config;

    if (signature_wants_all(signature))
        return false;
    for (size_t i = 0; i < signature->input_count; i++) {
        if (signature->inputs[i].kind != INPUT_CONTEXT && config->kind == HANDLER_SQL)
            add_name(names, signature->inputs[i].variable);
    }
    for (char **name = config->variables; signature->wants_context && name && *name; name++)
        add_name(names, *name);
    for (char **name = config->idempotency_key; name && *name; name++)
        add_name(names, *name);
    if (config->business_id)
        add_name(names, config->business_id);
    return true;
}

json_object *signature_variables(const struct signature *signature)
{
    g_autoptr(json_object) names = json_object_new_array();

    return signature_add_variables(signature, names) ? g_steal_pointer(&names) : nullptr;
}

static void append_arguments(GString *sql, const struct signature *signature, const char *given)
{
    const struct use *use = use_of(signature->config);
    int parameter = use->parameters;
    const char *separator = "";
    bool by_name = false;

    for (size_t i = 0; i < signature->input_count; i++) {
        const struct input *input = &signature->inputs[i];

        by_name |= given[i] == '-';
        if (given[i] == '-')
            continue;
        g_string_append(sql, separator);
        separator = ", ";
        if (by_name && input->name)
            g_string_append_printf(sql, "%s => ", input->name);
        if (input->kind == INPUT_RESULT) {
            g_string_append(sql, "given");
        } else if (input->kind == INPUT_CONTEXT && use->context) {
            g_string_append(sql, use->context);
        } else if (input->kind == INPUT_CONTEXT) {
            g_string_append_printf(sql,
                                   "lockstep.job_context($2, $4, $5, $7, $9, $10, $%d, $%d, $%d)",
                                   parameter + 1, parameter + 2, parameter + 3);
            parameter += 3;
        } else {
            g_string_append_printf(sql, "%s$%d%s", input->before, ++parameter, input->after);
        }
    }
}

static char *write_call(const struct signature *signature, const char *given)
{
    GString *call = g_string_append_c(g_string_new(signature->name), '(');

    append_arguments(call, signature, given);
    return g_string_free(g_string_append_c(call, ')'), FALSE);
}

static char *write_statement(const struct signature *signature, const char *given)
{
    g_auto(GStrv) pieces = g_strsplit(use_of(signature->config)->statement, "@", -1);
    g_autofree char *call = given ? write_call(signature, given) : g_strdup("(select)");
    const char *fillings[] = {given ? json_string(signature->description, "result") : GIVEN_RESULT,
                              call, json_string(signature->description, "unchanged"),
                              signature->config->group_commit ? "false" : "true"};
    GString *sql = g_string_new(pieces[0]);

    for (size_t i = 0; i < G_N_ELEMENTS(fillings) && pieces[i + 1]; i++)
        g_string_append(g_string_append(sql, fillings[i]), pieces[i + 1]);
    return g_string_free(sql, FALSE);
}

struct pg_statement *signature_statement(struct signature *signature, const char *given)
{
    const char *key = or_else(given, "none");
    struct pg_statement *statement = g_hash_table_lookup(signature->statements, key);

    if (statement)
        return statement;
    /* Many optional arguments have more combinations than are worth keeping. */
    if (g_hash_table_size(signature->statements) >= 1024)
        g_hash_table_remove_all(signature->statements);
    statement = g_new0(struct pg_statement, 1);
    statement->sql = write_statement(signature, given);
    g_hash_table_insert(signature->statements, g_strdup(key), statement);
    return statement;
}
