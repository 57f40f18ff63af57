#include "common/handler/contract.h"

#include "common/base/text.h"

#include <math.h>

static void set_nullable(json_object *object, const char *key, const char *value)
{
    json_object_object_add(object, key, value ? json_object_new_string(value) : nullptr);
}

char *contract_header(json_object *headers, const char *name)
{
    g_autofree char *value =
        g_strdup(or_else(json_object_get_string(json_member(headers, name)), ""));

    return *g_strstrip(value) ? g_steal_pointer(&value) : nullptr;
}

/* A rebuilt engine hands out old ids again, so the id alone will not do. */
static char *delivery_key(const struct job *job)
{
    const char *ids[] = {job->engine, job->id, job->type, job->instance_id, job->business_key};
    g_autoptr(GString) parts = g_string_new(nullptr);

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        pg_array_append(parts, ids[i]);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts->str, -1);
}

static void add_headers(json_object *contract, const struct job *job)
{
    static const char *const fields[][2] = {
        {"connector", HEADER_CONNECTOR}, {"action", HEADER_ACTION}, {"version", HEADER_VERSION}};
    g_autoptr(json_object) headers = json_from(or_else(job->headers, "{}"));
    json_object *properties = json_section(contract, "extensionProperties");

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *value = contract_header(headers, fields[i][1]);

        set_nullable(contract, fields[i][0], value);
    }
    if (!json_object_is_type(headers, json_type_object))
        return;
    json_object_object_foreach (headers, name, value)
        json_set_string(properties, name, or_else(json_object_get_string(value), ""));
}

void contract_set_deadline(json_object *contract, const struct job_config *config)
{
    g_autofree char *due = time_format(g_get_real_time() / 1000 + config->timeout, "Z");

    json_set_string(contract, "lockExpirationTime", due);
}

json_object *contract_write_job(const struct call *call, const struct job_config *config,
                                const struct job *job)
{
    json_object *contract = json_object_new_object();

    g_autofree char *key = delivery_key(job);

    json_set_string(contract, "taskId", job->id);
    json_set_string(contract, "processInstanceId", job->instance_id);
    set_nullable(contract, "businessKey", job->business_id);
    set_nullable(contract, "activityId", job->element);

    json_set_integer(contract, "retries", job->retries);
    add_headers(contract, job);
    json_object_object_add(contract, "variables", call_named_variables(call, config));
    json_set_string(contract, "idempotencyKey",
                    or_else(call->values->pdata[PARAMETER_OPERATION], key));
    json_set_string(contract, "traceparent", job->correlation_id);
    return contract;
}

/* A member that is missing or null is left out. */
static bool copy(json_object *answer, const char *from, json_type type, json_object *result,
                 const char *to, GError **error)
{
    json_object *value = json_member(answer, from);

    if (value && !json_object_is_type(value, type))
        return fail(error, "its %s is not a JSON %s", from, json_type_to_name(type));
    if (value)
        json_object_object_add(result, to, json_object_get(value));
    return true;
}

/* A runtime that counts down from 0 means "none left". */
static bool copy_count(json_object *answer, const char *from, int64_t most, json_object *result,
                       const char *to, GError **error)
{
    json_object *value = json_member(answer, from);
    double number = json_object_get_double(value);

    if (!value)
        return true;
    if (!json_object_is_type(value, json_type_int) &&
        !(json_object_is_type(value, json_type_double) && number == trunc(number)))
        return fail(error, "its %s is not a whole number", from);
    json_set_integer(result, to, (int64_t)CLAMP(number, 0, (double)most));
    return true;
}

/* Keys and codes are often numbers where they come from. */
static const char *read_id(json_object *answer, const char *key)
{
    json_object *value = json_member(answer, key);
    const char *id = json_object_is_type(value, json_type_int) ? json_object_get_string(value)
                                                               : json_string(answer, key);

    return id && *id ? id : nullptr;
}

static bool read_outcome(json_object *answer, json_object *result, GError **error)
{
    const char *status = json_string(answer, "status"), *code = read_id(answer, "errorCode");

    if (same(status, "FAILED")) {
        json_set_string(result, "kind", "fail");
        return copy(answer, "failureMessage", json_type_string, result, "message", error) &&
               copy_count(answer, "retries", INT32_MAX, result, "retries", error) &&
               copy_count(answer, "retryDuration", 3650 * DAY, result, "retry_in", error);
    }
    if (same(status, "COMPLETED")) {
        json_set_string(result, "kind", "complete");
    } else if (!same(status, "BPMN_ERROR")) {
        return fail(error, "its status is not COMPLETED, BPMN_ERROR or FAILED");
    } else if (!code) {
        return fail(error, "it is a BPMN_ERROR without an errorCode");
    } else {
        json_set_string(result, "kind", "bpmn_error");
        json_set_string(result, "error_code", code);
    }
    return (same(status, "COMPLETED") ||
            copy(answer, "errorMessage", json_type_string, result, "message", error)) &&
           copy(answer, "variables", json_type_object, result, "variables", error);
}

json_object *contract_read_result(json_object *answer, GError **error)
{
    g_autoptr(json_object) result = json_object_new_object();
    const char *id = read_id(answer, "taskId");

    if (!id) {
        (void)fail(error, "it is not a JSON object with a taskId");
        return nullptr;
    }
    json_set_string(result, "job_id", id);
    return read_outcome(answer, result, error) ? g_steal_pointer(&result) : nullptr;
}
