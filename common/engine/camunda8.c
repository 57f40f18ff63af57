#include "common/engine/camunda8.h"

#include "common/engine/census.h"
#include "common/engine/commands.h"
#include "common/engine/numbers.h"
#include "common/engine/observations.h"
#include "common/engine/request.h"
#include "common/engine/sightings.h"

#define OLDEST_MINOR 8
#define DEFAULT_TENANT "<default>"

/* The gateway's default limit, less room for the rest of the request. */
#define LARGEST_RESULT (4 * MIB - 8192)

/* Some versions give a rejection's name as the title, others only within the detail. */
static bool names(const char *rejection, const char *title, const char *detail)
{
    return same(title, rejection) || strstr(or_else(detail, ""), rejection);
}

static enum verdict classify(long status, json_object *body, GString *summary, const char **detail)
{
    const char *title = or_else(json_string(body, "title"), "");

    *detail = json_string(body, "detail");
    if (g_regex_match_simple("\\A[A-Z_]{1,40}\\z", title, 0, 0))
        g_string_append_printf(summary, " %s", title);
    if (status == 404 && same(title, "NOT_FOUND"))
        return VERDICT_GONE;
    if (status == 409)
        return VERDICT_LATER;
    if (status < 500)
        return VERDICT_REFUSED;
    if (names("RESOURCE_EXHAUSTED", title, *detail))
        return VERDICT_AWAY;
    /* The broker writes a result twice, so this comes well below the gateway's limit. */
    if (names("EXCEEDED_BATCH_RECORD_SIZE", title, *detail)) {
        g_string_append(summary, ": it is too large for the engine to write");
        return VERDICT_REFUSED;
    }
    /* No process runs inside a request here, so no other 500 is the job's own doing. */
    return VERDICT_UNKNOWN;
}

bool camunda8_at_least(const char *version, int minor)
{
    char *rest;
    int64_t major = g_ascii_strtoll(version, &rest, 10);

    return major > 8 ||
           (major == 8 && *rest == '.' && g_ascii_strtoll(rest + 1, nullptr, 10) >= minor);
}

static void inspect_topology(struct engine *engine, struct engine_reply *reply)
{
    static char summary[128];
    const char *version = json_string(reply->body, "gatewayVersion");

    replace_text(&engine->version, version);
    replace_text(&engine->cluster, json_string(reply->body, "clusterId"));
    if (version && camunda8_at_least(version, OLDEST_MINOR))
        return;
    g_snprintf(summary, sizeof summary, "this is Camunda %.32s, and Lockstep needs 8.%d or later",
               or_else(version, ""), OLDEST_MINOR);
    reply->verdict = VERDICT_DENIED;
    reply->summary = version ? summary : "what answers at url is not Camunda 8's REST API";
}

static void probe(struct engine *engine, engine_done *done, void *arg)
{
    engine_send(engine,
                &(struct engine_request){"GET", g_strdup("/topology"), .inspect = inspect_topology,
                                         .probe = true},
                done, arg);
}

static void inspect_jobs(struct engine *engine, struct engine_reply *reply)
{
    engine_reply_needs_array(reply, json_member(reply->body, "jobs"));
}

/* With the marker the list is never empty, which would ask for every variable. */
static json_object *with_marker(json_object *names)
{
    json_object *all = json_object_new_array(), *name;

    JSON_EACH (name, names)
        json_object_array_add(all, json_object_get(name));
    json_object_array_add(all, json_object_new_string(START_MARKER));
    return all;
}

static void fetch(struct engine *engine, const struct fetch *fetch, engine_done *done, void *arg)
{
    const struct job_config *config = fetch->topics->config;
    json_object *names = fetch->topics->variables, *body = json_object_new_object();
    const char *tenant = config->without_tenant ? DEFAULT_TENANT : engine->config->tenant;

    json_set_string(body, "type", config->name);
    json_set_string(body, "worker", fetch->host);
    json_set_integer(body, "timeout", config->lock);
    json_set_integer(body, "maxJobsToActivate", fetch->most);
    json_set_integer(body, "requestTimeout", fetch->wait ? fetch->wait : -1);
    if (names)
        json_object_object_add(body, "fetchVariable", with_marker(names));
    if (config->tenant || tenant)
        json_set_strings(body, "tenantIds",
                         config->tenant ? config->tenant : (char *[]){(char *)tenant, nullptr});
    engine_send_fetch(engine, "/jobs/activation", body, fetch, inspect_jobs, done, arg);
}

static json_object *object_or_empty(json_object *item, const char *key)
{
    json_object *member = json_member(item, key);

    return json_object_is_type(member, json_type_object) ? json_object_get(member)
                                                         : json_object_new_object();
}

static void read_listener(json_object *item, struct fetched_job *fetched)
{
    const char *kind = json_string(item, "kind");

    if (same(kind, "TASK_LISTENER"))
        fetched->job.listener = "task";
    else if (same(kind, "EXECUTION_LISTENER"))
        fetched->job.listener = "execution";
    else
        return;
    json_set_string(fetched->headers, "lockstep:listener", fetched->job.listener);
    fetched->job.listener_event = json_string(item, "listenerEventType");
    json_set_string(fetched->headers, "lockstep:event", fetched->job.listener_event);
    if (json_member(item, "userTask"))
        json_object_object_add(fetched->headers, "lockstep:userTask",
                               object_or_empty(item, "userTask"));
}

const char *camunda8_key(json_object *item, const char *name)
{
    return json_object_get_string(json_member(item, name));
}

static char *find_pruned(json_object *variables)
{
    json_object_object_foreach (variables, name, value) {
        if (json_object_is_type(value, json_type_string) &&
            same(json_object_get_string(value), JSON_PRUNED))
            return g_strdup_printf("the variable %s is nested more than %d deep", name,
                                   JSON_DEEPEST);
    }
    return nullptr;
}

static void read_job(json_object *item, struct fetched_job *fetched)
{
    const char *tenant = json_string(item, "tenantId");

    fetched->job = (struct job){
        .type = json_string(item, "type"),
        .id = camunda8_key(item, "jobKey"),
        .instance_id = camunda8_key(item, "processInstanceKey"),
        .root_id = camunda8_key(item, "rootProcessInstanceKey"),
        .process = json_string(item, "processDefinitionId"),
        .definition = camunda8_key(item, "processDefinitionKey"),
        .element = json_string(item, "elementId"),
        .business_key = json_string(item, "businessId"),
        .tenant = same(tenant, DEFAULT_TENANT) ? nullptr : tenant,
        .retries = json_member(item, "retries") ? json_integer(item, "retries") : -1,
    };
    fetched->variables = object_or_empty(item, "variables");
    fetched->start_event = g_strdup(json_string(fetched->variables, START_MARKER));
    json_object_object_del(fetched->variables, START_MARKER);
    fetched->problem = find_pruned(fetched->variables);
    fetched->headers = object_or_empty(item, "customHeaders");
    read_listener(item, fetched);
}

static void renew(struct engine *engine, const struct claim *claim, int64_t lock, engine_done *done,
                  void *arg)
{
    json_object *body = json_object_new_object();

    json_set_integer(json_section(body, "changeset"), "timeout", lock);
    engine_send(engine,
                &(struct engine_request){"PATCH", engine_path("/jobs/", claim->job->id, ""), body,
                                         .simple = true},
                done, arg);
}

static bool write_committed(const struct job *job, const struct outcome *outcome, json_object *body,
                            GError **error)
{
    g_autoptr(json_object) variables = json_from(outcome->variables);

    if (outcome->kind == OUTCOME_BPMN_ERROR && job->listener)
        return fail(error, "a listener cannot throw a BPMN error");
    json_set_string(body, "errorCode", outcome->error_code);
    json_set_string(body, "errorMessage", outcome->message);
    if (!outcome->variables || same(outcome->variables, "{}"))
        return true;
    if (same(job->listener, "task"))
        return fail(error, "a task listener cannot set variables");
    if (!variables)
        return fail(error, "the variables are nested more than %d deep", JSON_DEEPEST);
    numbers_fit_engine(variables);
    json_object_object_add(body, "variables", g_steal_pointer(&variables));
    if (strlen(outcome->variables) > LARGEST_RESULT / 2 && strlen(json_text(body)) > LARGEST_RESULT)
        return fail(error, "the result is too large: it has %zu bytes, and Camunda 8 takes 4 MiB",
                    strlen(json_text(body)));
    return true;
}

static void report(struct engine *engine, const struct claim *claim, const struct outcome *outcome,
                   int64_t timeout, engine_done *done, void *arg)
{
    static const char *const actions[] = {[OUTCOME_COMPLETE] = "/completion",
                                          [OUTCOME_BPMN_ERROR] = "/error",
                                          [OUTCOME_FAILURE] = "/failure"};
    g_autoptr(json_object) body = json_object_new_object();
    g_autoptr(GError) error = nullptr;

    /* There is no unlock, and a failure would show in the instance's history. */
    if (outcome->kind == OUTCOME_RETURNED) {
        renew(engine, claim, 1, done, arg);
        return;
    }
    if (outcome->kind == OUTCOME_FAILURE) {
        json_set_string(body, "errorMessage", outcome->message);
        json_set_integer(body, "retries", outcome->retries);
        json_set_integer(body, "retryBackOff", outcome->retry_in);
    } else if (!write_committed(claim->job, outcome, body, &error)) {
        engine_refuse(engine, error->message, done, arg);
        return;
    }
    engine_send(engine,
                &(struct engine_request){
                    .path = engine_path("/jobs/", claim->job->id, actions[outcome->kind]),
                    .body = g_steal_pointer(&body),
                    .timeout = timeout},
                done, arg);
}

static void inspect_deployment(struct engine *engine, struct engine_reply *reply)
{
    json_object *processes = json_object_new_array(), *item;

    JSON_EACH (item, json_member(reply->body, "deployments")) {
        json_object *definition = json_member(item, "processDefinition"), *process;

        if (!definition)
            continue;
        process = json_append_object(processes);
        json_set_string(process, "process", json_string(definition, "processDefinitionId"));
        json_set_integer(process, "version", json_integer(definition, "processDefinitionVersion"));
    }
    engine_reply_set_body(reply, processes);
}

static void deploy(struct engine *engine, const struct resource *resource, engine_done *done,
                   void *arg)
{
    GArray *parts = engine_parts("resources", resource);

    engine_parts_add(parts, "tenantId", engine->config->tenant);
    engine_send(engine,
                &(struct engine_request){.path = g_strdup("/deployments"),
                                         .parts = parts,
                                         .inspect = inspect_deployment},
                done, arg);
}

const struct dialect camunda8 = {
    .base_suffix = "/v2",
    .anonymous_locks = true,
    .variables_level = 4,
    .probe = probe,
    .fetch = fetch,
    .read_job = read_job,
    .renew = renew,
    .report = report,
    .deploy = deploy,
    .commands = &camunda8_commands,
    .sightings = &camunda8_sightings,
    .observations = &camunda8_observations,
    .census = &camunda8_census,
    .classify = classify,
};
