#include "common/handler/call.h"

#include "common/base/text.h"

#include <math.h>

/* Up to here a double holds every integer. */
#define LARGEST_EXACT_INTEGER 9007199254740992.0

static const char *keep(struct call *call, char *text)
{
    g_ptr_array_add(call->texts, text);
    return text;
}

static void add(struct call *call, const char *value)
{
    g_ptr_array_add(call->values, (char *)value);
}

static void set_job_parameters(const struct job *job, const char **values)
{
    values[PARAMETER_ENGINE] = job->engine;
    values[PARAMETER_JOB_ID] = job->id;
    values[PARAMETER_JOB_TYPE] = job->type;
    values[PARAMETER_INSTANCE] = job->instance_id;
    values[PARAMETER_PROCESS] = job->process;
    values[PARAMETER_DEFINITION] = job->definition;
    values[PARAMETER_ELEMENT] = job->element;
    values[PARAMETER_BUSINESS_KEY] = job->business_key;
    values[PARAMETER_BUSINESS_ID] = job->business_id;
    values[PARAMETER_TENANT] = job->tenant;
    values[PARAMETER_CLUSTER] = job->cluster;
    values[PARAMETER_CORRELATION] = job->correlation_id;
}

void call_begin(struct call *call, const struct job_config *config, const struct job *job)
{
    call->texts = g_ptr_array_new_with_free_func(g_free);
    call->values = g_ptr_array_sized_new(2 * JOB_PARAMETERS);
    if (config->use == USE_JOB) {
        g_ptr_array_set_size(call->values, JOB_PARAMETERS);
        set_job_parameters(job, (const char **)call->values->pdata);
    } else if (config->use == USE_EVENT) {
        add(call, job->type);
        add(call, job->business_key);
        add(call, keep(call, g_strdup_printf("%" G_GINT64_FORMAT, job->ticket)));
        add(call, job->id);
    } else {
        add(call, job->type);
        add(call, job->caller);
        add(call, job->idempotency_key);
        add(call, job->business_id);
        add(call, job->variables);
        add(call, ((const struct command_config *)config)->wait);
    }
}

static const char *whole_number_text(struct call *call, json_object *value)
{
    double number = json_object_get_double(value);

    if (json_object_is_type(value, json_type_double) && fabs(number) < LARGEST_EXACT_INTEGER &&
        number == trunc(number))
        return keep(call, g_strdup_printf("%.0f", number));
    return json_object_get_string(value);
}

static bool add_value(struct call *call, const struct input *input, json_object *value,
                      GError **error)
{
    bool is_string = json_object_is_type(value, json_type_string);

    if (!value) {
        add(call, nullptr);
    } else if (input->kind == INPUT_JSON) {
        add(call, json_text(value));
    } else if (!is_string && input->kind == INPUT_BYTES) {
        return fail(error, "the variable %s holds no bytes for the argument %s", input->variable,
                    input->name);
    } else if (!is_string) {
        add(call, input->kind == INPUT_WHOLE && json_object_is_type(value, json_type_double)
                      ? whole_number_text(call, value)
                      : json_text(value));
    } else if (strlen(json_object_get_string(value)) < (size_t)json_object_get_string_len(value)) {
        return fail(error, "the variable %s holds a NUL character, which PostgreSQL cannot store",
                    input->variable);
    } else {
        add(call, json_object_get_string(value));
    }
    return true;
}

json_object *call_named_variables(const struct call *call, const struct job_config *config)
{
    json_object *named, *value;

    if (config->variables && g_strv_contains((const char *const *)config->variables, "*"))
        return json_object_get(call->variables);
    named = json_object_new_object();
    for (char **name = config->variables; name && *name; name++) {
        if (json_object_object_get_ex(call->variables, *name, &value))
            json_object_object_add(named, *name, json_object_get(value));
    }
    return named;
}

static void add_context(struct call *call, const struct signature *signature, const struct job *job)
{
    g_autoptr(json_object) named = call_named_variables(call, signature->config);
    add(call, or_else(job->headers, "{}"));
    add(call, keep(call, g_strdup_printf("%" G_GINT64_FORMAT, job->retries)));
    add(call,
        signature_wants_all(signature) ? job->variables : keep(call, g_strdup(json_text(named))));
}

/* A digest of the idempotency key within its scope. The engine is left out: a process may move. */
static bool name_operation(struct call *call, const struct job_config *config,
                           const struct job *job, GError **error)
{
    g_autoptr(GString) parts = g_string_new(nullptr);

    pg_array_append(parts, job->type);
    pg_array_append(parts, job->tenant);
    pg_array_append(parts, job->process);
    pg_array_append(parts, job->element);
    pg_array_append(parts, job->listener_event);
    for (char **name = config->idempotency_key; *name; name++) {
        json_object *value = json_member(call->variables, *name);

        /* Jobs that lack it would all count as one operation. */
        if (!value || same(json_text(value), "\"\""))
            return fail(error, "the variable %s of the idempotency_key is missing, null or empty",
                        *name);
        pg_array_append(parts, json_text(value));
    }
    call->values->pdata[PARAMETER_OPERATION] =
        (char *)keep(call, g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts->str, -1));
    return true;
}

/* An argument takes its value from the first of the two objects that has one. */
static bool add_inputs(struct call *call, struct signature *signature, const struct job *job,
                       json_object *first, json_object *second, GError **error)
{
    g_autofree char *given = g_strnfill(signature->input_count, '+');

    for (size_t i = 0; i < signature->input_count; i++) {
        const struct input *input = &signature->inputs[i];
        json_object *value;

        if (input->kind == INPUT_RESULT)
            continue;
        if (input->kind == INPUT_CONTEXT) {
            if (signature->config->use == USE_JOB)
                add_context(call, signature, job);
        } else if (json_object_object_get_ex(first, input->variable, &value) ||
                   json_object_object_get_ex(second, input->variable, &value)) {
            if (!add_value(call, input, value, error))
                return false;
        } else if (input->optional) {
            given[i] = '-';
        } else {
            return fail(error,
                        "the variable %s is missing, and the argument %s of %s has no default",
                        input->variable, input->name, signature->name);
        }
    }
    call->statement = signature_statement(signature, given);
    return true;
}

/* What lockstep.audit_transition is to know of the job. */
static char *audit_context(const struct job_config *config, const struct job *job)
{
    GString *context = g_string_sized_new(160);

    pg_array_append(context, config->use == USE_JOB ? job->id : nullptr);
    pg_array_append(context, config->use == USE_JOB ? job->instance_id : nullptr);
    pg_array_append(context, job->element);
    pg_array_append(context, job->business_id);
    return g_string_free(context, FALSE);
}

bool call_prepare(struct call *call, const struct job_config *config, const struct job *job,
                  GError **error)
{
    call_begin(call, config, job);
    add(call, keep(call, audit_context(config, job)));
    add(call, job->correlation_id);
    if (config->use == USE_JOB) {
        add(call, call->is_new ? "t" : "f");
        add(call, text_number(call->receipt, 0));
    }
    if (config->use != USE_COMMAND)
        add(call, call->limit);
    if (job->problem)
        return fail(error, "%s", job->problem);
    call->variables = json_from(job->variables);
    if (!json_object_is_type(call->variables, json_type_object))
        return fail(error, "the variables are nested more than %d deep", JSON_DEEPEST);
    return !config->idempotency_key || name_operation(call, config, job, error);
}

bool call_bind(struct call *call, struct signature *signature, const struct job *job,
               GError **error)
{
    return call_prepare(call, signature->config, job, error) &&
           add_inputs(call, signature, job, call->variables, nullptr, error);
}

bool call_bind_result(struct call *call, struct signature *signature, const struct job *job,
                      json_object *result, GError **error)
{
    g_autoptr(json_object) sent = nullptr;

    if (!call_prepare(call, signature->config, job, error))
        return false;
    add(call, json_text(result));
    if (!signature->wants_result && !same(json_string(result, "kind"), "complete")) {
        call->statement = signature_statement(signature, nullptr);
        return true;
    }
    sent = call_named_variables(call, signature->config);
    return add_inputs(call, signature, job, json_member(result, "variables"), sent, error);
}

void call_clear(struct call *call)
{
    g_clear_pointer(&call->values, g_ptr_array_unref);
    g_clear_pointer(&call->texts, g_ptr_array_unref);
    json_object_put(call->variables);
}
