/* What runs is asked of the runtime tables, which are right whatever history keeps. */
#include "common/base/text.h"
#include "common/engine/camunda7.h"
#include "common/engine/observations.h"

/* Pages go by offset, and shift when instances end. */
#define PAGE_OVERLAP 50
#define MOST_PER_JOB "100"

static void needs_list(struct engine *engine, struct engine_reply *reply)
{
    observation_needs_list(reply, reply->body);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the request takes the path over. */
static void ask(struct inquiry *inquiry, char *path, json_object *query)
{
    inquiry_send(inquiry, &(struct engine_request){query ? "POST" : "GET", path, query,
                                                   .inspect = needs_list});
}

/* Returns the query, to which more can be added. */
static json_object *ask_about(struct inquiry *inquiry, const char *path, const char *filter,
                              json_object *ids)
{
    json_object *query = json_object_new_object();

    json_object_object_add(query, filter, json_object_get(ids));
    ask(inquiry, g_strdup_printf("%smaxResults=%zu", path, json_length(ids)), query);
    return query;
}

static bool was_cancelled(json_object *past)
{
    return same(json_string(past, "state"), "EXTERNALLY_TERMINATED");
}

static json_object *conclude_horizon(struct inquiry *inquiry)
{
    json_object *horizon = json_object_new_object();

    if (json_string(json_item(inquiry_reply(inquiry, 0), 0), "key"))
        json_set_integer(horizon, "newest", g_get_real_time() / 1000 + DAY);
    return horizon;
}

static void horizon(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    ask(inquiry, g_strdup("/process-definition?maxResults=1"), nullptr);
    inquiry_run(inquiry, conclude_horizon);
}

static void ask_for_occupied(struct inquiry *inquiry, const char *definition)
{
    ask(inquiry, engine_path("/process-definition/", definition, "/statistics"), nullptr);
}

static void ask_who_is_at(struct inquiry *inquiry, json_object *ids, const char *element)
{
    json_set_strings(ask_about(inquiry, "/process-instance?", "processInstanceIds", ids),
                     "activityIdIn", (char *[]){(char *)element, nullptr});
}

enum {
    RUNNING,
    WITH_INCIDENT,
    FINISHED,
    INSTANCE_QUERIES
};

static json_object *conclude_instances(struct inquiry *inquiry)
{
    static const struct element_search search = {ask_for_occupied, "id", "instances", ask_who_is_at,
                                                 "id"};
    json_object *instance;

    for (size_t i = 0; i < INSTANCE_QUERIES; i++) {
        if (!observation_is_about(inquiry_reply(inquiry, i), "id",
                                  json_member(inquiry->question, "instances")))
            return observation_refuse(inquiry);
    }
    JSON_EACH (instance, inquiry_reply(inquiry, RUNNING))
        observation_note(inquiry, json_string(instance, "id"), "active",
                         json_string(instance, "definitionId"));
    JSON_EACH (instance, inquiry_reply(inquiry, WITH_INCIDENT))
        json_set_flag(observation_note(inquiry, json_string(instance, "id"), "active", nullptr),
                      "incident", true);
    JSON_EACH (instance, inquiry_reply(inquiry, FINISHED)) {
        if (json_string(instance, "endTime"))
            observation_note(inquiry, json_string(instance, "id"),
                             was_cancelled(instance) ? "cancelled" : "ended", nullptr);
    }
    return observation_place(inquiry, &search);
}

/* Running ones first: one that ends meanwhile is then in the history. */
static void instances(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *ids = json_member(question, "instances");

    ask_about(inquiry, "/process-instance?", "processInstanceIds", ids);
    json_set_flag(ask_about(inquiry, "/process-instance?", "processInstanceIds", ids),
                  "withIncident", true);
    json_set_flag(ask_about(inquiry, "/history/process-instance?", "processInstanceIds", ids),
                  "finished", true);
    inquiry_run(inquiry, conclude_instances);
}

static json_object *roots_of(json_object *question)
{
    json_object *query = inquiry_finding("rootProcessInstances");

    json_set_string(query, "processDefinitionKey", json_string(question, "process"));
    return query;
}

static json_object *conclude_running(struct inquiry *inquiry)
{
    g_autoptr(json_object) page = json_from("{\"instances\": {}}");
    json_object *instance;

    JSON_EACH (instance, inquiry_reply(inquiry, 0)) {
        if (!json_string(instance, "id") || !json_string(instance, "definitionId"))
            return observation_refuse(inquiry);
        json_object_object_add(json_member(page, "instances"), json_string(instance, "id"),
                               json_object_get(json_member(instance, "businessKey")));
    }
    if (json_length(inquiry_reply(inquiry, 0)) == LISTING_PAGE)
        json_set_integer(page, "next",
                         json_integer(inquiry->question, "from") + LISTING_PAGE - PAGE_OVERLAP);
    return g_steal_pointer(&page);
}

static void running(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *query = roots_of(question);

    json_object_object_add(query, "sorting",
                           json_from("[{\"sortBy\": \"instanceId\", \"sortOrder\": \"asc\"}]"));
    ask(inquiry,
        g_strdup_printf("/process-instance?maxResults=%d&firstResult=%s", LISTING_PAGE,
                        NUMBER(json_integer(question, "from"))),
        query);
    inquiry_run(inquiry, conclude_running);
}

static json_object *conclude_markers(struct inquiry *inquiry)
{
    json_object *events, *variable;

    if (!observation_is_about(inquiry_reply(inquiry, 0), "processInstanceId", inquiry->question))
        return observation_refuse(inquiry);
    events = json_object_new_object();
    JSON_EACH (variable, inquiry_reply(inquiry, 0))
        json_set_string(events, json_string(variable, "processInstanceId"),
                        json_string(variable, "value"));
    return events;
}

static void markers(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    json_set_string(ask_about(inquiry, "/variable-instance?deserializeValues=false&",
                              "processInstanceIdIn", question),
                    "variableName", START_MARKER);
    inquiry_run(inquiry, conclude_markers);
}

static json_object *conclude_started(struct inquiry *inquiry)
{
    json_object *ids = json_object_new_array(), *reply, *instance;

    JSON_EACH (reply, inquiry->replies) {
        JSON_EACH (instance, reply) {
            if (json_string(instance, "id") && !was_cancelled(instance))
                json_object_array_add(ids, json_object_get(json_member(instance, "id")));
        }
    }
    return ids;
}

static void started(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    static const char *const paths[] = {"/process-instance?maxResults=100",
                                        "/history/process-instance?maxResults=100"};
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        json_object *query = roots_of(question);

        camunda7_filter_variable(query, "variables", START_MARKER,
                                 json_object_get(json_member(question, "event")));
        ask(inquiry, g_strdup(paths[i]), query);
    }
    inquiry_run(inquiry, conclude_started);
}

/* Only history level "full" has the log. Below it, all of the element's runs must agree. */
static const char *fate_in_history(const char *job, json_object *log, json_object *runs)
{
    size_t cancelled = 0, completed = 0;
    json_object *entry, *run;

    JSON_EACH (entry, log) {
        if (same(json_string(entry, "externalTaskId"), job) && json_flag(entry, "successLog"))
            return "completed";
        if (same(json_string(entry, "externalTaskId"), job) && json_flag(entry, "deletionLog"))
            return "cancelled";
    }
    JSON_EACH (run, runs) {
        cancelled += json_flag(run, "canceled");
        completed += json_string(run, "endTime") && !json_flag(run, "canceled");
    }
    if (!cancelled == !completed)
        return nullptr;
    return cancelled ? "cancelled" : "completed";
}

enum {
    OPEN_JOBS,
    FIRST_HISTORY
};
enum {
    JOB_LOG,
    JOB_RUNS,
    JOB_INSTANCE,
    QUERIES_PER_JOB
};

static json_object *conclude_fates(struct inquiry *inquiry)
{
    size_t first = FIRST_HISTORY;
    json_object *job;

    JSON_EACH (job, inquiry->question) {
        const char *id = json_string(job, "job"), *fate;

        if (json_string(inquiry->kept, id))
            continue;
        fate = fate_in_history(id, inquiry_reply(inquiry, first + JOB_LOG),
                               inquiry_reply(inquiry, first + JOB_RUNS));
        /* A BPMN error that was taken looks like a cancellation. */
        if (json_flag(job, "thrown") && same(fate, "cancelled"))
            fate = was_cancelled(json_item(inquiry_reply(inquiry, first + JOB_INSTANCE), 0))
                       ? nullptr
                       : "completed";
        json_set_string(inquiry->kept, id, fate);
        first += QUERIES_PER_JOB;
    }
    return json_object_get(inquiry->kept);
}

static void ask_for_history(struct inquiry *inquiry, json_object *job)
{
    const char *instance = json_string(job, "instance");
    g_autofree char *element = engine_path("&activityId=", or_else(json_string(job, "element"), ""),
                                           "&finished=true&maxResults=" MOST_PER_JOB);

    ask(inquiry,
        engine_path("/history/external-task-log?externalTaskId=", json_string(job, "job"),
                    "&sortBy=timestamp&sortOrder=desc&maxResults=" MOST_PER_JOB),
        nullptr);
    ask(inquiry, engine_path("/history/activity-instance?processInstanceId=", instance, element),
        nullptr);
    ask(inquiry,
        engine_path("/history/process-instance?maxResults=1&processInstanceId=", instance, ""),
        nullptr);
}

static json_object *conclude_open_jobs(struct inquiry *inquiry)
{
    g_autoptr(json_object) ids = json_column(inquiry->question, "job");
    json_object *job;

    if (!observation_is_about(inquiry_reply(inquiry, OPEN_JOBS), "id", ids))
        return observation_refuse(inquiry);
    inquiry->kept = json_object_new_object();
    JSON_EACH (job, inquiry_reply(inquiry, OPEN_JOBS))
        json_set_string(inquiry->kept, json_string(job, "id"), "open");
    JSON_EACH (job, inquiry->question) {
        if (!json_string(inquiry->kept, json_string(job, "job")))
            ask_for_history(inquiry, job);
    }
    inquiry->conclude = conclude_fates;
    return inquiry->requests.length > 0 ? nullptr : conclude_fates(inquiry);
}

static void jobs(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    g_autoptr(json_object) ids = json_column(question, "job");

    ask_about(inquiry, "/external-task?", "externalTaskIdIn", ids);
    inquiry_run(inquiry, conclude_open_jobs);
}

const struct observations camunda7_observations = {
    .horizon = horizon,
    .instances = instances,
    .running = running,
    .markers = markers,
    .started = started,
    .jobs = jobs,
};
