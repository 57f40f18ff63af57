/* All that Camunda 8 shows here comes from its search index, and may be some seconds old. */
#include "common/engine/camunda8.h"
#include "common/engine/census.h"
#include "common/engine/inquiry.h"

/* Returns the request's filter, which begins as the JSON text given. */
static json_object *search(struct inquiry *inquiry, const char *kind, const char *filter,
                           int64_t limit)
{
    json_object *query = json_object_new_object();
    bool first = json_length(inquiry->replies) == 0;

    json_object_object_add(query, "filter", json_from(filter));
    json_set_integer(json_section(query, "page"), "limit", limit);
    json_set_string(json_section(query, "page"), "after",
                    first ? json_string(inquiry->question, "after") : nullptr);
    inquiry_ask(inquiry, g_strdup_printf("/%s/search", kind), query);
    return json_member(query, "filter");
}

static json_object *found(const struct inquiry *inquiry, size_t index)
{
    return json_member(inquiry_reply(inquiry, index), "items");
}

static void filter_among(json_object *filter, const char *name, json_object *values)
{
    json_object_object_add(json_section(filter, name), "$in", values);
}

/* Keeps the first reply as the page to answer with, and returns its items. */
static json_object *keep_page(struct inquiry *inquiry, const char *fields)
{
    json_object *items, *item;

    inquiry->kept = json_object_new_object();
    items = census_add_list(inquiry->kept, "items", found(inquiry, 0), fields);
    if (json_length(items) == CENSUS_PAGE)
        census_rename(inquiry->kept, json_member(inquiry_reply(inquiry, 0), "page"),
                      "next=endCursor");
    JSON_EACH (item, items) {
        if (same(json_string(item, "tenant"), "<default>"))
            json_object_object_del(item, "tenant");
    }
    return items;
}

/* Goes on with `next` if more has been asked, and otherwise answers with what was kept. */
static json_object *go_on(struct inquiry *inquiry, json_object *(*next)(struct inquiry *))
{
    inquiry->conclude = next;
    return inquiry->requests.length > 0 ? nullptr : json_object_get(inquiry->kept);
}

static json_object *conclude_counts(struct inquiry *inquiry)
{
    json_object *definition;

    JSON_EACH (definition, json_member(inquiry->kept, "items"))
        census_rename(definition, json_member(inquiry_reply(inquiry, 1 + definition_index), "page"),
                      "running=totalItems at_least=hasMoreTotalItems");
    return json_object_get(inquiry->kept);
}

static json_object *conclude_definitions(struct inquiry *inquiry)
{
    json_object *definition, *items = keep_page(inquiry, "id=processDefinitionKey version=version "
                                                         "process=processDefinitionId "
                                                         "tenant=tenantId");

    JSON_EACH (definition, items)
        census_rename(search(inquiry, "process-instances", "{\"state\": \"ACTIVE\"}", 1),
                      definition, "processDefinitionKey=id");
    return go_on(inquiry, conclude_counts);
}

static void definitions(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    census_rename(search(inquiry, "process-definitions", "{}", CENSUS_PAGE), question,
                  "processDefinitionId=process");
    inquiry_run(inquiry, conclude_definitions);
}

static json_object *conclude_variables(struct inquiry *inquiry)
{
    json_object *variable;

    JSON_EACH (variable, found(inquiry, 1)) {
        g_autoptr(json_object) value = json_from(json_string(variable, "value"));

        census_name_instance(json_member(inquiry->kept, "items"),
                             camunda8_key(variable, "scopeKey"), value);
    }
    return json_object_get(inquiry->kept);
}

static json_object *conclude_roots(struct inquiry *inquiry)
{
    bool by_variable = json_string(inquiry->question, "variable") != nullptr;
    json_object *items = keep_page(
        inquiry, by_variable
                     ? "instance=processInstanceKey tenant=tenantId"
                     : "instance=processInstanceKey tenant=tenantId business_id=businessId");

    if (by_variable && json_length(items) > 0)
        filter_among(census_rename(search(inquiry, "variables", "{}", CENSUS_PAGE),
                                   inquiry->question, "name=variable"),
                     "scopeKey", json_column(items, "instance"));
    return go_on(inquiry, conclude_variables);
}

static void running_roots(struct engine *engine, json_object *question, engine_done *done,
                          void *arg)
{
    static const char filter[] =
        "{\"state\": \"ACTIVE\", \"parentProcessInstanceKey\": {\"$exists\": false}}";
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    census_rename(search(inquiry, "process-instances", filter, CENSUS_PAGE), question,
                  "processDefinitionId=process");
    inquiry_run(inquiry, conclude_roots);
}

/* An incident that is not a job's is left without a type. */
static json_object *conclude_types(struct inquiry *inquiry)
{
    json_object *incident, *job;

    JSON_EACH (incident, json_member(inquiry->kept, "items")) {
        JSON_EACH (job, found(inquiry, 1)) {
            if (same(camunda8_key(job, "jobKey"), json_string(incident, "job_id")))
                census_rename(incident, job, "job_type=type");
        }
    }
    return json_object_get(inquiry->kept);
}

static json_object *conclude_incidents(struct inquiry *inquiry)
{
    g_autoptr(json_object) keys = json_column(
        keep_page(inquiry, "job_id=jobKey instance_id=processInstanceKey incident=incidentKey"),
        "job_id");

    if (json_length(keys) > 0)
        filter_among(search(inquiry, "jobs", "{}", CENSUS_PAGE), "jobKey", json_object_get(keys));
    return go_on(inquiry, conclude_types);
}

static void stuck_jobs(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    search(inquiry, "incidents", "{\"state\": \"ACTIVE\"}", CENSUS_PAGE);
    inquiry_run(inquiry, conclude_incidents);
}

static json_object *conclude_revival(struct inquiry *inquiry)
{
    return inquiry_finding(nullptr);
}

static void revive_job(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *update = json_object_new_object();

    census_rename(json_section(update, "changeset"), question, "retries=retries");
    inquiry_send(inquiry,
                 &(struct engine_request){
                     "PATCH", engine_path("/jobs/", json_string(question, "job_id"), ""), update});
    inquiry_send(inquiry,
                 &(struct engine_request){
                     "POST",
                     engine_path("/incidents/", json_string(question, "incident"), "/resolution"),
                     json_object_new_object()});
    inquiry_run(inquiry, conclude_revival);
}

static json_object *conclude_model(struct inquiry *inquiry)
{
    return json_object_new_string(or_else(json_object_get_string(inquiry_reply(inquiry, 0)), ""));
}

static void model(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    char *path = engine_path("/process-definitions/", json_string(question, "id"), "/xml");

    inquiry_send(inquiry, &(struct engine_request){"GET", path, .simple = true, .text = true});
    inquiry_run(inquiry, conclude_model);
}

static const struct {
    const char *name, *kind, *filter, *by, *fields;
} lists[] = {
    {"elements", "element-instances", "{\"state\": \"ACTIVE\"}", "processInstanceKey",
     "element=elementId type=type"},
    {"jobs", "jobs",
     "{\"state\": {\"$in\": [\"CREATED\", \"FAILED\", \"TIMED_OUT\", "
     "\"RETRIES_UPDATED\", \"ERROR_THROWN\", \"MIGRATED\"]}}",
     "processInstanceKey", "element=elementId id=jobKey type=type retries=retries state=state"},
    {"tasks", "user-tasks", "{\"state\": \"CREATED\"}", "processInstanceKey",
     "element=elementId id=userTaskKey"},
    {"messages", "message-subscriptions",
     "{\"messageSubscriptionState\": {\"$in\": [\"CREATED\", \"MIGRATED\"]}}", "processInstanceKey",
     "element=elementId name=messageName key=correlationKey"},
    {"received", "correlated-message-subscriptions", "{}", "processInstanceKey",
     "name=messageName key=correlationKey at=correlationTime"},
    {"incidents", "incidents", "{\"state\": \"ACTIVE\"}", "processInstanceKey",
     "element=elementId job=jobKey message=errorMessage"},
    {"called", "process-instances", "{\"state\": \"ACTIVE\"}", "parentProcessInstanceKey",
     "instance=processInstanceKey"},
};

/* A job that has thrown an error is over, unless nothing caught that. */
static bool is_over(json_object *job, json_object *incidents)
{
    json_object *incident;

    JSON_EACH (incident, incidents) {
        if (same(json_string(incident, "job"), json_string(job, "id")))
            return false;
    }
    return same(json_string(job, "state"), "ERROR_THROWN");
}

static json_object *conclude_waits(struct inquiry *inquiry)
{
    json_object *jobs;

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        census_add_list(inquiry->kept, lists[i].name, found(inquiry, 1 + i), lists[i].fields);
    jobs = json_member(inquiry->kept, "jobs");
    for (size_t i = json_length(jobs); i > 0; i--) {
        if (is_over(json_item(jobs, i - 1), json_member(inquiry->kept, "incidents")))
            json_object_array_del_idx(jobs, i - 1, 1);
    }
    return json_object_get(inquiry->kept);
}

static const char *state_of(json_object *instance)
{
    const char *state = json_string(instance, "state");

    if (camunda8_has_ended(instance))
        return same(state, "COMPLETED") ? "ended" : "cancelled";
    return same(state, "SUSPENDED") ? "suspended" : "active";
}

static json_object *conclude_state(struct inquiry *inquiry)
{
    json_object *instance = json_item(found(inquiry, 0), 0);

    inquiry->kept =
        census_rename(json_object_new_object(), instance,
                      "process=processDefinitionId version=processDefinitionVersion key=businessId "
                      "caller=parentProcessInstanceKey ended_at=endDate");
    if (instance)
        json_set_string(inquiry->kept, "state", state_of(instance));
    for (size_t i = 0; instance && !camunda8_has_ended(instance) && i < G_N_ELEMENTS(lists); i++)
        json_set_string(search(inquiry, lists[i].kind, lists[i].filter, CENSUS_MOST_WAITS),
                        lists[i].by, json_string(inquiry->question, "instance"));
    return go_on(inquiry, conclude_waits);
}

static void whereabouts(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    const char *id = json_string(question, "instance");
    /* The engine would refuse an id that is no number, and it has no instance 0. */
    bool is_key = g_ascii_string_to_signed(id, 10, 1, G_MAXINT64, nullptr, nullptr) && *id != '+';

    json_set_string(search(inquiry, "process-instances", "{}", 1), "processInstanceKey",
                    is_key ? id : "0");
    inquiry_run(inquiry, conclude_state);
}

const struct census camunda8_census = {definitions, running_roots, stuck_jobs,
                                       revive_job,  model,         whereabouts};
