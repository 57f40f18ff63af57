/* A SQL handler as lockstep.describe_function describes it, and the statements that call it. */
#pragma once

#include "common/config/config.h"
#include "common/pg/session.h"

enum input_kind {
    INPUT_TEXT,    /* the type reads the value's text */
    INPUT_WHOLE,   /* likewise, but it would refuse 5.0 */
    INPUT_JSON,    /* it takes the value as JSON */
    INPUT_BYTES,   /* it takes base64 */
    INPUT_CONTEXT, /* lockstep.job */
    INPUT_RESULT,  /* lockstep.outcome: what a handler outside the database answered */
};

struct input {
    const char *name; /* quoted for SQL */
    const char *variable;
    enum input_kind kind;
    bool optional;
    const char *before, *after;
};

struct signature {
    const struct job_config *config;
    json_object *description;
    const char *name;
    struct input *inputs;
    size_t input_count;
    bool wants_context, wants_result;
    GHashTable *statements;
};

/* NULL, and the reason, if the function cannot be a handler. */
struct signature *signature_new(const struct job_config *config, const char *description,
                                GError **error);
void signature_free(struct signature *signature);

/* Whether `variables = *` applies. */
bool signature_wants_all(const struct signature *signature);

/* The names of the variables to fetch, as an array, or NULL for all. */
json_object *signature_variables(const struct signature *signature);

/* Adds those names to an array; false if it wants all. */
bool signature_add_variables(const struct signature *signature, json_object *names);

/* The parameters that every statement about a job begins with. */
enum job_parameter {
    PARAMETER_ENGINE,
    PARAMETER_JOB_ID,
    PARAMETER_JOB_TYPE,
    PARAMETER_INSTANCE,
    PARAMETER_PROCESS,
    PARAMETER_DEFINITION,
    PARAMETER_ELEMENT,
    PARAMETER_BUSINESS_KEY,
    PARAMETER_BUSINESS_ID,
    PARAMETER_TENANT,
    PARAMETER_OPERATION,
    PARAMETER_CLUSTER,
    PARAMETER_CORRELATION,
    JOB_PARAMETERS,
};

/* An event's are source, key, position and id; a command's, name, caller, key, business id, body
 * and wait. */
#define EVENT_PARAMETERS 4
#define COMMAND_PARAMETERS 6

/* As lockstep.describe_function takes it. */
const char *signature_use_name(const struct job_config *config);

/* The columns in which every statement returns a stored outcome. */
enum record_column {
    RECORD_TYPES,
    RECORD_WAIT = RECORD_TYPES, /* a command has its wait's token there */
    RECORD_OUTCOME,
    RECORD_VARIABLES,
    RECORD_ERROR_CODE,
    RECORD_ERROR_MESSAGE,
    RECORD_COLUMNS,
    RECORD_NOTES = RECORD_COLUMNS, /* after a handler has run: what lockstep.close_job returned */
};

/*
 * The statement that runs the handler, records its outcome and cleans the session. `given` has a
 * character for each input, '-' where its default applies; for a result that is only to be recorded
 * it is NULL. After the work's own parameters come the audit's context and the correlation id; for
 * a job, whether it is known to be new, and its receipt; unless it is a command, its convoy's
 * limit; a result to apply; and then one for each input given, with three for a job's context:
 * headers, retries and variables.
 *
 * It returns no row, and runs nothing, if the work is done or taken, or if the function was
 * replaced.
 */
struct pg_statement *signature_statement(struct signature *signature, const char *given);

/* Without the connection check, a dead executor's handler would keep its locks. */
#define CONNECTION_CHECK "1s"

/* Takes the timeout. It comes before that statement, unless the connection was opened with both. */
#define OPEN_JOB                                                                                   \
    "select pg_catalog.set_config('statement_timeout', $1, true), "                                \
    "pg_catalog.set_config('client_connection_check_interval', '" CONNECTION_CHECK "', true)"
