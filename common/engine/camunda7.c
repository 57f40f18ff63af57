#include "common/engine/camunda7.h"

#include "common/engine/census.h"
#include "common/engine/observations.h"
#include "common/engine/request.h"
#include "common/engine/sightings.h"

#define CODE_OPTIMISTIC_LOCKING 1
#define CODE_DEADLOCK 10000
#define CODE_TOO_LONG 10002

static bool mentions(const char *message, const char *words)
{
    return message && strstr(message, words);
}

static enum verdict classify(long status, json_object *body, GString *summary, const char **detail)
{
    const char *type = json_string(body, "type");
    const char *message = *detail = json_string(body, "message");
    int64_t code = json_integer(body, "code");

    if (type && g_regex_match_simple("\\A\\w{1,80}\\z", type, 0, 0))
        g_string_append_printf(summary, " %s", type);
    /* An unknown route is a 404 too, of another type. */
    if (status == 404 && (same(type, "RestException") || same(type, "InvalidRequestException")))
        return VERDICT_GONE;
    if (status == 400 && mentions(message, "locked by worker"))
        return VERDICT_NOT_OURS;
    if (mentions(message, "ENGINE-03043"))
        return VERDICT_LATER;
    if (status < 500)
        return VERDICT_REFUSED;
    if (code == CODE_OPTIMISTIC_LOCKING || code == CODE_DEADLOCK ||
        same(type, "OptimisticLockingException"))
        return VERDICT_CONFLICT;
    if (code == CODE_TOO_LONG) {
        g_string_append(summary, ": a value is too long for the engine's database");
        return VERDICT_REFUSED;
    }
    return mentions(message, "too many requests") ? VERDICT_AWAY : VERDICT_FAILED;
}

static void inspect_probe(struct engine *engine, struct engine_reply *reply)
{
    if (!json_member(reply->body, "count")) {
        reply->verdict = VERDICT_DENIED;
        reply->summary = "what answers at url is not Camunda 7's REST API";
    }
    if (engine->models)
        g_hash_table_remove_all(engine->models);
}

/* Unlike /version, this needs the login and the engine's database. */
static void probe(struct engine *engine, engine_done *done, void *arg)
{
    engine_send(engine,
                &(struct engine_request){"GET", g_strdup("/external-task/count?externalTaskId=0"),
                                         .inspect = inspect_probe, .probe = true},
                done, arg);
}

static void inspect_list(struct engine *engine, struct engine_reply *reply)
{
    engine_reply_needs_array(reply, reply->body);
}

static void add_topic(json_object *topics, const struct engine *engine,
                      const struct fetch_topic *wanted)
{
    const struct job_config *config = wanted->config;
    char *default_tenant[] = {(char *)engine->config->tenant, nullptr};
    json_object *topic = json_append_object(topics);

    json_set_string(topic, "topicName", config->name);
    json_set_integer(topic, "lockDuration", config->lock);
    if (wanted->variables)
        json_object_object_add(topic, "variables", json_object_get(wanted->variables));
    if (wanted->wants_headers)
        json_set_flag(topic, "includeExtensionProperties", true);
    json_set_strings(topic, "processDefinitionKeyIn", config->process);
    json_set_strings(topic, "processDefinitionIdIn", config->definition);
    json_set_string(topic, "processDefinitionVersionTag", config->version_tag);
    if (config->without_tenant)
        json_set_flag(topic, "withoutTenantId", true);
    else if (config->tenant || *default_tenant)
        json_set_strings(topic, "tenantIdIn", config->tenant ? config->tenant : default_tenant);
}

static void fetch(struct engine *engine, const struct fetch *fetch, engine_done *done, void *arg)
{
    json_object *body = json_object_new_object(), *topics = json_object_new_array();

    json_set_string(body, "workerId", fetch->worker);
    json_set_integer(body, "maxTasks", fetch->most);
    json_set_flag(body, "usePriority", engine->config->priority);
    if (fetch->wait)
        json_set_integer(body, "asyncResponseTimeout", fetch->wait);
    for (size_t i = 0; i < fetch->topic_count; i++)
        add_topic(topics, engine, &fetch->topics[i]);
    json_object_object_add(body, "topics", topics);
    engine_send_fetch(engine, "/external-task/fetchAndLock", body, fetch, inspect_list, done, arg);
}

static void read_job(json_object *item, struct fetched_job *fetched)
{
    fetched->job = (struct job){
        .type = json_string(item, "topicName"),
        .id = json_string(item, "id"),
        .instance_id = json_string(item, "processInstanceId"),
        .process = json_string(item, "processDefinitionKey"),
        .definition = json_string(item, "processDefinitionId"),
        .element = json_string(item, "activityId"),
        .business_key = json_string(item, "businessKey"),
        .tenant = json_string(item, "tenantId"),
        .retries = json_member(item, "retries") ? json_integer(item, "retries") : -1,
    };
    fetched->variables = camunda7_read_variables(json_member(item, "variables"), &fetched->problem);
    fetched->headers = json_object_get(json_member(item, "extensionProperties"));
}

static void list_locked(struct engine *engine, const char *worker, engine_done *done, void *arg)
{
    char *path = engine_path("/external-task?workerId=", worker,
                             "&locked=true&maxResults=" G_STRINGIFY(LARGEST_FETCH));

    engine_send(engine, &(struct engine_request){"GET", path, .inspect = inspect_list}, done, arg);
}

static json_object *claim_body(const struct claim *claim)
{
    json_object *body = json_object_new_object();

    json_set_string(body, "workerId", claim->worker);
    return body;
}

static char *task_path(const struct claim *claim, const char *action)
{
    return engine_path("/external-task/", claim->job->id, action);
}

/* Unlike extendLock, this also regains a lock that has run out. */
static void renew(struct engine *engine, const struct claim *claim, int64_t lock, engine_done *done,
                  void *arg)
{
    json_object *body = claim_body(claim);

    json_set_integer(body, "lockDuration", lock);
    engine_send(
        engine,
        &(struct engine_request){.path = task_path(claim, "/lock"), .body = body, .simple = true},
        done, arg);
}

/* A BPMN error that waits for its catcher to be found. */
struct pending_error {
    struct engine *engine;
    struct engine_request request;
    engine_done *done;
    void *arg;
};

static void on_catcher(void *arg, const struct engine_reply *reply)
{
    g_autofree struct pending_error *pending = arg;

    if (reply->verdict == VERDICT_OK) {
        engine_send(pending->engine, &pending->request, pending->done, pending->arg);
        return;
    }
    g_free(pending->request.path);
    json_object_put(pending->request.body);
    pending->done(pending->arg, reply);
}

static void report_committed(struct engine *engine, const struct claim *claim,
                             const struct outcome *outcome, int64_t timeout, engine_done *done,
                             void *arg)
{
    g_autoptr(GError) error = nullptr;
    json_object *variables = camunda7_write_variables(outcome->variables, outcome->types, &error);
    struct pending_error pending = {engine, {.timeout = timeout}, done, arg};

    if (!variables) {
        engine_refuse(engine, error->message, done, arg);
        return;
    }
    pending.request.body = claim_body(claim);
    json_object_object_add(pending.request.body, "variables", variables);
    if (outcome->kind == OUTCOME_COMPLETE) {
        pending.request.path = task_path(claim, "/complete");
        engine_send(engine, &pending.request, done, arg);
        return;
    }
    pending.request.path = task_path(claim, "/bpmnError");
    json_set_string(pending.request.body, "errorCode", outcome->error_code);
    json_set_string(pending.request.body, "errorMessage", outcome->message);
    camunda7_find_catcher(engine, claim->job, outcome->error_code, on_catcher,
                          g_memdup2(&pending, sizeof pending));
}

static void report(struct engine *engine, const struct claim *claim, const struct outcome *outcome,
                   int64_t timeout, engine_done *done, void *arg)
{
    struct engine_request request = {.timeout = timeout};

    if (outcome->kind == OUTCOME_RETURNED) {
        request.path = task_path(claim, "/unlock");
    } else if (outcome->kind == OUTCOME_FAILURE) {
        request.path = task_path(claim, "/failure");
        request.body = claim_body(claim);
        json_set_string(request.body, "errorMessage", outcome->message);
        json_set_integer(request.body, "retries", outcome->retries);
        json_set_integer(request.body, "retryTimeout", outcome->retry_in);
    } else {
        report_committed(engine, claim, outcome, timeout, done, arg);
        return;
    }
    engine_send(engine, &request, done, arg);
}

static void inspect_deployment(struct engine *engine, struct engine_reply *reply)
{
    json_object *deployed = json_member(reply->body, "deployedProcessDefinitions");
    json_object *processes = json_object_new_array();

    if (json_object_is_type(deployed, json_type_object)) {
        json_object_object_foreach (deployed, id, definition) {
            json_object *process = json_append_object(processes);

            json_set_string(process, "process", or_else(json_string(definition, "key"), id));
            json_set_integer(process, "version", json_integer(definition, "version"));
        }
    }
    engine_reply_set_body(reply, processes);
}

/* The engine finds an unchanged file only within a deployment of the same name. */
static void deploy(struct engine *engine, const struct resource *resource, engine_done *done,
                   void *arg)
{
    GArray *parts = engine_parts("resource", resource);

    engine_parts_add(parts, "deployment-name", resource->name);
    engine_parts_add(parts, "deployment-source", "lockstep");
    engine_parts_add(parts, "deploy-changed-only", "true");
    engine_parts_add(parts, "tenant-id", engine->config->tenant);
    engine_send(engine,
                &(struct engine_request){.path = g_strdup("/deployment/create"),
                                         .parts = parts,
                                         .inspect = inspect_deployment},
                done, arg);
}

const struct dialect camunda7 = {
    .shares_polls = true,
    .siblings_conflict = true,
    .probe = probe,
    .fetch = fetch,
    .read_job = read_job,
    .list_locked = list_locked,
    .renew = renew,
    .report = report,
    .deploy = deploy,
    .find_business_key = camunda7_find_business_key,
    .commands = &camunda7_commands,
    .sightings = &camunda7_sightings,
    .observations = &camunda7_observations,
    .census = &camunda7_census,
    .classify = classify,
};
