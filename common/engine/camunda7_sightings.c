/* Only history knows which instance is at the root of a task. */
#include "common/base/text.h"
#include "common/engine/camunda7.h"
#include "common/engine/inquiry.h"
#include "common/engine/sightings.h"

static void ask_for_page(struct inquiry *inquiry)
{
    g_autofree char *since = time_format(json_object_get_int64(inquiry->question), "+0000");
    json_object *query = json_from("{\"unfinished\": true, \"sorting\": "
                                   "[{\"sortBy\": \"startTime\", \"sortOrder\": \"desc\"}]}");

    json_set_string(query, "startedAfter", since);
    inquiry_ask(inquiry,
                g_strdup_printf("/history/task?maxResults=%d&firstResult=%zu", TASK_PAGE,
                                json_length(inquiry->replies) * TASK_PAGE),
                query);
}

static json_object *conclude_tasks(struct inquiry *inquiry)
{
    size_t pages = json_length(inquiry->replies);
    json_object *tasks, *page, *found;

    if (json_length(inquiry_reply(inquiry, pages - 1)) == TASK_PAGE && pages < MOST_TASK_PAGES) {
        ask_for_page(inquiry);
        return nullptr;
    }
    tasks = json_object_new_array();
    JSON_EACH (page, inquiry->replies) {
        JSON_EACH (found, page) {
            json_object *task = json_append_object(tasks);

            json_set_string(task, "id", json_string(found, "id"));
            json_set_string(task, "element", json_string(found, "taskDefinitionKey"));
            json_set_string(task, "instance", json_string(found, "processInstanceId"));
            json_set_string(task, "root", json_string(found, "rootProcessInstanceId"));
            json_set_integer(task, "created", time_parse(json_string(found, "startTime")));
        }
    }
    return tasks;
}

static void open_tasks(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    ask_for_page(inquiry);
    inquiry_run(inquiry, conclude_tasks);
}

static const struct {
    const char *state, *path, *flag;
} state_queries[] = {
    /* An incident in a called instance shows in its callers too. */
    {"incident", "/process-instance", "withIncident"},
    {"ended", "/history/process-instance", "finished"},
};

static json_object *conclude_states(struct inquiry *inquiry)
{
    json_object *states = json_object_new_object(), *instance;

    for (size_t i = 0; i < G_N_ELEMENTS(state_queries); i++) {
        JSON_EACH (instance, inquiry_reply(inquiry, i))
            json_set_string(states, or_else(json_string(instance, "id"), ""),
                            state_queries[i].state);
    }
    return states;
}

static void instance_states(struct engine *engine, json_object *question, engine_done *done,
                            void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    for (size_t i = 0; i < G_N_ELEMENTS(state_queries); i++) {
        json_object *query = inquiry_finding(state_queries[i].flag);

        json_object_object_add(query, "processInstanceIds", json_object_get(question));
        inquiry_ask(
            inquiry,
            g_strdup_printf("%s?maxResults=%zu", state_queries[i].path, json_length(question)),
            query);
    }
    inquiry_run(inquiry, conclude_states);
}

static json_object *conclude_task(struct inquiry *inquiry)
{
    json_object *task = json_item(inquiry_reply(inquiry, 0), 0),
                *finding = json_object_new_object();

    if (json_string(task, "endTime")) {
        json_set_string(finding, "root", json_string(task, "rootProcessInstanceId"));
        json_set_integer(finding, "ended", time_parse(json_string(task, "endTime")));
    }
    return finding;
}

static void ended_task(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *query = json_object_new_object();

    json_object_object_add(query, "taskId", json_object_get(question));
    inquiry_ask(inquiry, g_strdup("/history/task?maxResults=1"), query);
    inquiry_run(inquiry, conclude_task);
}

const struct sightings camunda7_sightings = {open_tasks, instance_states, ended_task};
