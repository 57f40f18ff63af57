/* Camunda 7 pages by offset, so an item that leaves meanwhile moves the later ones forward. */
#include "common/base/text.h"
#include "common/engine/census.h"
#include "common/engine/inquiry.h"

#define PAGE_OVERLAP 100

static void ask_for_page(struct inquiry *inquiry, const char *path, json_object *query,
                         const char *order)
{
    json_object *sorting = json_from("[{\"sortOrder\": \"asc\"}]");

    json_set_string(json_item(sorting, 0), "sortBy", order);
    json_object_object_add(query, "sorting", sorting);
    inquiry_ask(inquiry,
                g_strdup_printf("%s?maxResults=%d&firstResult=%s", path, CENSUS_PAGE,
                                NUMBER(json_integer(inquiry->question, "after"))),
                query);
}

static json_object *read_page(const struct inquiry *inquiry, const char *fields)
{
    json_object *page = json_object_new_object();

    if (json_length(census_add_list(page, "items", inquiry_reply(inquiry, 0), fields)) ==
        CENSUS_PAGE)
        json_set_integer(page, "next",
                         json_integer(inquiry->question, "after") + CENSUS_PAGE - PAGE_OVERLAP);
    return page;
}

static json_object *conclude_definitions(struct inquiry *inquiry)
{
    const char *process = json_string(inquiry->question, "process");
    json_object *page = json_from("{\"items\": []}"), *counts;

    JSON_EACH (counts, inquiry_reply(inquiry, 0)) {
        json_object *definition = json_member(counts, "definition");

        if (!process || same(process, json_string(definition, "key")))
            census_rename(census_rename(json_append_object(json_member(page, "items")), definition,
                                        "id=id process=key version=version tenant=tenantId"),
                          counts, "running=instances");
    }
    return page;
}

static void definitions(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    inquiry_ask(inquiry, g_strdup("/process-definition/statistics"), nullptr);
    inquiry_run(inquiry, conclude_definitions);
}

static json_object *conclude_variables(struct inquiry *inquiry)
{
    json_object *variable;

    JSON_EACH (variable, inquiry_reply(inquiry, 1))
        census_name_instance(json_member(inquiry->kept, "items"),
                             json_string(variable, "processInstanceId"),
                             json_member(variable, "value"));
    return json_object_get(inquiry->kept);
}

static json_object *conclude_roots(struct inquiry *inquiry)
{
    const char *variable = json_string(inquiry->question, "variable");
    json_object *query;

    /* An empty list of ids would be no filter. */
    if (!variable || json_length(inquiry_reply(inquiry, 0)) == 0)
        return read_page(inquiry, "instance=id tenant=tenantId business_id=businessKey");
    inquiry->kept = read_page(inquiry, "instance=id tenant=tenantId");
    inquiry->conclude = conclude_variables;
    query = json_object_new_object();
    json_set_string(query, "variableName", variable);
    json_object_object_add(query, "variableScopeIdIn",
                           json_column(inquiry_reply(inquiry, 0), "id"));
    inquiry_ask(
        inquiry,
        g_strdup("/variable-instance?deserializeValues=false&maxResults=" G_STRINGIFY(CENSUS_PAGE)),
        query);
    return nullptr;
}

static void running_roots(struct engine *engine, json_object *question, engine_done *done,
                          void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *query = inquiry_finding("rootProcessInstances");

    json_set_string(query, "processDefinitionKey", json_string(question, "process"));
    ask_for_page(inquiry, "/process-instance", query, "instanceId");
    inquiry_run(inquiry, conclude_roots);
}

static json_object *conclude_stuck(struct inquiry *inquiry)
{
    return read_page(inquiry,
                     "job_id=id job_type=topicName instance_id=processInstanceId key=businessKey");
}

static void stuck_jobs(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    ask_for_page(inquiry, "/external-task", inquiry_finding("noRetriesLeft"), "id");
    inquiry_run(inquiry, conclude_stuck);
}

static json_object *conclude_revival(struct inquiry *inquiry)
{
    return inquiry_finding(nullptr);
}

static void revive_job(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    char *path = engine_path("/external-task/", json_string(question, "job_id"), "/retries");

    inquiry_send(inquiry, &(struct engine_request){"PUT", path,
                                                   census_rename(json_object_new_object(), question,
                                                                 "retries=retries")});
    inquiry_run(inquiry, conclude_revival);
}

static json_object *conclude_model(struct inquiry *inquiry)
{
    return json_object_new_string(or_else(json_string(inquiry_reply(inquiry, 0), "bpmn20Xml"), ""));
}

static void model(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    inquiry_ask(inquiry, engine_path("/process-definition/", json_string(question, "id"), "/xml"),
                nullptr);
    inquiry_run(inquiry, conclude_model);
}

enum {
    RUNNING,
    PAST,
    TREE,
    FIRST_LIST
};

static const struct {
    const char *name, *path, *fields;
} lists[] = {
    {"jobs", "/external-task?processInstanceId=",
     "element=activityId id=id type=topicName retries=retries held_until=lockExpirationTime"},
    {"tasks", "/task?processInstanceId=", "element=taskDefinitionKey id=id"},
    {"messages", "/event-subscription?eventType=message&processInstanceId=",
     "element=activityId name=eventName"},
    {"incidents", "/incident?processInstanceId=",
     "element=activityId job=configuration message=incidentMessage"},
    {"called", "/process-instance?superProcessInstance=", "instance=id"},
};

static json_object *flatten_tree(json_object *root)
{
    json_object *nodes = json_object_new_array(), *node, *child;

    json_object_array_add(nodes, json_object_get(root));
    JSON_EACH (node, nodes) {
        JSON_EACH (child, json_member(node, "childActivityInstances"))
            json_object_array_add(nodes, json_object_get(child));
        JSON_EACH (child, json_member(node, "childTransitionInstances"))
            json_object_array_add(nodes, json_object_get(child));
    }
    json_object_array_del_idx(nodes, 0, 1);
    return nodes;
}

static json_object *conclude_waits(struct inquiry *inquiry)
{
    g_autoptr(json_object) nodes = flatten_tree(inquiry_reply(inquiry, TREE));

    census_add_list(inquiry->kept, "elements", nodes, "element=activityId type=activityType");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        census_add_list(inquiry->kept, lists[i].name, inquiry_reply(inquiry, FIRST_LIST + i),
                        lists[i].fields);
    return json_object_get(inquiry->kept);
}

static json_object *conclude_state(struct inquiry *inquiry)
{
    const char *id = json_string(inquiry->question, "instance");
    json_object *running = json_item(inquiry_reply(inquiry, RUNNING), 0),
                *past = json_item(inquiry_reply(inquiry, PAST), 0);

    inquiry->kept = census_rename(json_object_new_object(), past,
                                  "process=processDefinitionKey version=processDefinitionVersion "
                                  "key=businessKey caller=superProcessInstanceId ended_at=endTime");
    if (!running && past)
        json_set_string(inquiry->kept, "state",
                        same(json_string(past, "state"), "COMPLETED") ? "ended" : "cancelled");
    if (!running)
        return json_object_get(inquiry->kept);
    census_rename(inquiry->kept, running, "key=businessKey");
    json_set_string(inquiry->kept, "state",
                    json_flag(running, "suspended") ? "suspended" : "active");
    inquiry_ask(inquiry, engine_path("/process-instance/", id, "/activity-instances"), nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        inquiry_ask(inquiry,
                    engine_path(lists[i].path, id, "&maxResults=" G_STRINGIFY(CENSUS_MOST_WAITS)),
                    nullptr);
    inquiry->conclude = conclude_waits;
    return nullptr;
}

/* Running ones first: one that ends meanwhile is then in the history. */
static void whereabouts(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    static const char *const paths[] = {[RUNNING] = "/process-instance?maxResults=1",
                                        [PAST] = "/history/process-instance?maxResults=1"};
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        json_object *query = json_object_new_object();

        json_set_strings(query, "processInstanceIds",
                         (char *[]){(char *)json_string(question, "instance"), nullptr});
        inquiry_ask(inquiry, g_strdup(paths[i]), query);
    }
    inquiry_run(inquiry, conclude_state);
}

const struct census camunda7_census = {definitions, running_roots, stuck_jobs,
                                       revive_job,  model,         whereabouts};
