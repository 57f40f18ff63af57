/* Camunda 8.8 does not name the root of a task's instance, so there it is found by climbing. */
#include "common/base/text.h"
#include "common/engine/camunda8.h"
#include "common/engine/inquiry.h"
#include "common/engine/sightings.h"

static json_object *last_reply(const struct inquiry *inquiry)
{
    return inquiry_reply(inquiry, json_length(inquiry->replies) - 1);
}

static void ask_for_instances(struct inquiry *inquiry, json_object *keys)
{
    json_object *query = json_object_new_object();

    json_set_integer(json_section(query, "page"), "limit", (int64_t)json_length(keys));
    json_object_object_add(json_section(json_section(query, "filter"), "processInstanceKey"), "$in",
                           keys);
    inquiry_ask(inquiry, g_strdup("/process-instances/search"), query);
}

/* Asks about the instances that the tasks have reached, unless all of them are roots. */
static bool ask_for_callers(struct inquiry *inquiry, json_object *tasks)
{
    g_autoptr(json_object) keys = json_object_new_array();
    json_object *task;

    JSON_EACH (task, tasks) {
        if (json_string(task, "reached"))
            json_object_array_add(keys, json_object_get(json_member(task, "reached")));
    }
    if (json_length(keys) == 0)
        return false;
    ask_for_instances(inquiry, g_steal_pointer(&keys));
    return true;
}

/* A task whose instance does not show yet is left without a root, until the next look. */
static void climb_one_level(json_object *tasks, json_object *instances)
{
    g_autoptr(json_object) by_key = json_object_new_object();
    json_object *instance, *task;

    JSON_EACH (instance, instances)
        json_object_object_add(by_key, or_else(camunda8_key(instance, "processInstanceKey"), ""),
                               json_object_get(instance));
    JSON_EACH (task, tasks) {
        const char *parent;

        instance = json_member(by_key, or_else(json_string(task, "reached"), ""));
        parent = camunda8_key(instance, "parentProcessInstanceKey");
        if (!parent)
            json_set_string(task, "root", camunda8_key(instance, "processInstanceKey"));
        json_object_object_del(task, "reached");
        json_set_string(task, "reached", parent);
    }
}

/* The answer is the array of tasks, or for a question about one task, that task. */
static json_object *answer_with_roots(struct inquiry *inquiry)
{
    json_object *tasks = inquiry->kept;

    if (ask_for_callers(inquiry, tasks))
        return nullptr;
    return json_object_get(
        json_object_is_type(inquiry->question, json_type_string) ? json_item(tasks, 0) : tasks);
}

static json_object *conclude_level(struct inquiry *inquiry)
{
    climb_one_level(inquiry->kept, json_member(last_reply(inquiry), "items"));
    return answer_with_roots(inquiry);
}

static json_object *add_task(struct inquiry *inquiry, json_object *found)
{
    json_object *task = json_append_object(inquiry->kept);
    const char *root = camunda8_key(found, "rootProcessInstanceKey");

    json_set_string(task, "id", camunda8_key(found, "userTaskKey"));
    json_set_string(task, "element", json_string(found, "elementId"));
    json_set_string(task, "instance", camunda8_key(found, "processInstanceKey"));
    json_set_string(task, root ? "root" : "reached", or_else(root, json_string(task, "instance")));
    json_set_integer(task, "created", time_parse(json_string(found, "creationDate")));
    return task;
}

static void ask_for_page(struct inquiry *inquiry, const char *after)
{
    g_autofree char *since = time_format(json_object_get_int64(inquiry->question), "Z");
    json_object *query = json_from("{\"filter\": {\"state\": \"CREATED\"}, \"sort\": "
                                   "[{\"field\": \"creationDate\", \"order\": \"DESC\"}]}");

    json_set_string(json_section(json_section(query, "filter"), "creationDate"), "$gte", since);
    json_set_integer(json_section(query, "page"), "limit", TASK_PAGE);
    json_set_string(json_section(query, "page"), "after", after);
    inquiry_ask(inquiry, g_strdup("/user-tasks/search"), query);
}

static json_object *conclude_page(struct inquiry *inquiry)
{
    json_object *items = json_member(last_reply(inquiry), "items"), *found;
    const char *cursor = json_string(json_member(last_reply(inquiry), "page"), "endCursor");

    JSON_EACH (found, items)
        add_task(inquiry, found);
    if (json_length(items) == TASK_PAGE && cursor &&
        json_length(inquiry->replies) < MOST_TASK_PAGES) {
        ask_for_page(inquiry, cursor);
        return nullptr;
    }
    inquiry->conclude = conclude_level;
    return answer_with_roots(inquiry);
}

static void open_tasks(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    inquiry->kept = json_object_new_array();
    ask_for_page(inquiry, nullptr);
    inquiry_run(inquiry, conclude_page);
}

static json_object *conclude_states(struct inquiry *inquiry)
{
    json_object *states = json_object_new_object(), *instance;

    JSON_EACH (instance, json_member(last_reply(inquiry), "items")) {
        const char *state = json_flag(instance, "hasIncident") ? "incident" : nullptr;

        json_set_string(states, or_else(camunda8_key(instance, "processInstanceKey"), ""),
                        camunda8_has_ended(instance) ? "ended" : state);
    }
    return states;
}

static void instance_states(struct engine *engine, json_object *question, engine_done *done,
                            void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    ask_for_instances(inquiry, json_object_get(question));
    inquiry_run(inquiry, conclude_states);
}

static json_object *conclude_task(struct inquiry *inquiry)
{
    const char *ended = json_string(last_reply(inquiry), "completionDate");

    if (!ended)
        return inquiry_finding(nullptr);
    json_set_integer(add_task(inquiry, last_reply(inquiry)), "ended", time_parse(ended));
    inquiry->conclude = conclude_level;
    return answer_with_roots(inquiry);
}

static void ended_task(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    inquiry->kept = json_object_new_array();
    inquiry_ask(inquiry, engine_path("/user-tasks/", json_object_get_string(question), ""),
                nullptr);
    inquiry_run(inquiry, conclude_task);
}

const struct sightings camunda8_sightings = {open_tasks, instance_states, ended_task};
