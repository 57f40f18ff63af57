/* lockstepctl try: the executor's own statements for a made-up job, and then a rollback. */
#include "common/base/text.h"
#include "common/handler/call.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/handlers.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#include <stdio.h>

static void show_notice(void *arg, const PGresult *notice)
{
    g_autofree char *text = text_one_line(PQresultErrorMessage(notice));

    output_error(text);
}

/* The connection closes without a commit. */
static PGresult *run_call(PGconn *connection, const struct job_config *config, struct call *call,
                          GError **error)
{

    const char *opening[] = {NUMBER(config->timeout)};
    g_autoptr(PGresult) opened = nullptr;

    /* With its idempotency key, an operation that has run for real would not be tried. */
    call->values->pdata[PARAMETER_OPERATION] = nullptr;
    PQsetNoticeReceiver(connection, show_notice, nullptr);
    if (database_execute(connection, "begin", error))
        opened = database_query(connection, OPEN_JOB, 1, opening, error);
    if (!opened)
        return nullptr;
    return database_query(connection, call->statement->sql, (int)call->values->len,
                          (const char *const *)call->values->pdata, error);
}

static void print_outcome(const PGresult *rows, bool as_json)
{
    g_autoptr(json_object) outcome = json_object_new_object();
    const char *code = pg_value(rows, 0, RECORD_ERROR_CODE);
    const char *message = pg_value(rows, 0, RECORD_ERROR_MESSAGE);
    const char *variables = or_else(pg_value(rows, 0, RECORD_VARIABLES), "{}");

    if (as_json) {
        json_set_string(outcome, "outcome", pg_value(rows, 0, RECORD_OUTCOME));
        json_object_object_add(outcome, "variables", json_from(variables));
        json_object_object_add(outcome, "error_code",
                               code ? json_object_new_string(code) : nullptr);
        json_object_object_add(outcome, "error_message",
                               message ? json_object_new_string(message) : nullptr);
        output_json(outcome);
        return;
    }
    output_line("outcome: %s", pg_value(rows, 0, RECORD_OUTCOME));
    if (code)
        output_line("error: %s%s%s", code, message ? ", " : "", or_else(message, ""));
    output_line("variables: %s", variables);
    output_line("rolled back");
}

static PGresult *try_job(PGconn *connection, const struct job_config *config,
                         json_object *variables, GError **error)
{
    g_autoptr(signature_t) signature = handler_read(connection, config, error);
    g_autofree char *id = g_uuid_string_random();
    struct job job = {
        .engine = "lockstepctl try",
        .type = config->name,
        .id = id,
        .instance_id = id,
        .business_id = config->business_id
                           ? json_object_get_string(json_member(variables, config->business_id))
                           : nullptr,
        .variables = json_text(variables),
        .retries = config->retries,
    };
    struct call call = {};
    PGresult *rows = nullptr;

    if (!signature)
        return nullptr;
    if (call_bind(&call, signature, &job, error))
        rows = run_call(connection, config, &call, error);
    call_clear(&call);
    return rows;
}

bool command_try(const struct invocation *invocation, GError **error)
{
    const struct job_config *config = config_job(invocation->config, invocation->arguments[0]);
    const char *text = or_else(invocation->arguments[1], "{}");
    g_autoptr(json_object) variables = nullptr;
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(PGresult) rows = nullptr;

    if (!config)
        return fail(error, "the config has no [job %s]", invocation->arguments[0]);
    if (config->kind != HANDLER_SQL)
        return fail(error, "[job %s] has no SQL handler, and another's work cannot be rolled back",
                    config->name);
    if (!json_parse(text, strlen(text), &variables, error)) {
        g_prefix_error(error, "the variables are not valid JSON: ");
        return false;
    }
    if (!json_object_is_type(variables, json_type_object))
        return fail(error, "the variables must be a JSON object, such as '{\"orderId\": \"1\"}'");
    connection = database_open(invocation->config, error);
    if (!connection)
        return false;
    rows = try_job(connection, config, variables, error);
    if (rows && PQntuples(rows) == 0)
        return fail(error, "the function was replaced meanwhile; try again");
    if (rows)
        print_outcome(rows, invocation->json);
    return rows != nullptr;
}
