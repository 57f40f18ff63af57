/* Starting and cancelling instances, and completing user tasks, on Camunda 7. */
#include "common/base/text.h"
#include "common/engine/camunda7.h"
#include "common/engine/inquiry.h"

#define CLOCK_SKEW MINUTE

json_object *camunda7_command_body(struct engine *engine, const struct command *command,
                                   engine_done *done, void *arg)
{
    g_autoptr(GError) error = nullptr;
    json_object *variables = camunda7_write_variables(command->variables, nullptr, &error), *body;

    if (!variables) {
        engine_refuse(engine, error->message, done, arg);
        return nullptr;
    }
    body = json_object_new_object();
    json_object_object_add(body, "variables", variables);
    return body;
}

static void add_text(json_object *variables, const char *name, const char *value)
{
    if (!value)
        return;
    json_set_string(json_section(variables, name), "type", "String");
    json_set_string(json_section(variables, name), "value", value);
}

static void add_marker(json_object *variables, const struct command *command)
{
    add_text(variables, START_MARKER, command->id);
    add_text(variables, TRACE_VARIABLE, command->correlation_id);
}

static json_object *conclude_start(struct inquiry *inquiry)
{
    json_object *reply = inquiry_reply(inquiry, json_length(inquiry->replies) - 1);

    if (inquiry->command->start_message)
        reply = json_member(json_item(reply, 0), "processInstance");
    return inquiry_instance(json_string(reply, "id"), json_flag(reply, "ended"));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the request takes the path over. */
static void add_start(struct inquiry *inquiry, char *path, json_object *body)
{
    json_set_string(body, "businessKey", inquiry->command->key);
    inquiry->conclude = conclude_start;
    inquiry_send(inquiry, &(struct engine_request){.path = path, .body = body, .only_once = true});
}

static json_object *start_version(struct inquiry *inquiry)
{
    const char *id = json_string(json_item(inquiry_reply(inquiry, 1), 0), "id");

    if (id)
        add_start(inquiry, engine_path("/process-definition/", id, "/start"),
                  json_object_get(inquiry_reply(inquiry, 0)));
    else
        inquiry->done(inquiry->arg,
                      &(struct engine_reply){VERDICT_GONE, "there is no such version"});
    return nullptr;
}

static void look_for_version(struct inquiry *inquiry, json_object *body)
{
    const struct command *command = inquiry->command;
    g_autofree char *tenant = command->tenant ? engine_path("&tenantIdIn=", command->tenant, "")
                                              : g_strdup("&withoutTenantId=true");
    g_autofree char *rest =
        g_strconcat("&maxResults=1&version=", NUMBER(command->version), tenant, nullptr);

    json_object_array_add(inquiry->replies, body); /* kept there for the next step */
    inquiry_ask(inquiry, engine_path("/process-definition?key=", command->name, rest), nullptr);
    inquiry->conclude = start_version;
}

/* No instance has this correlation key yet, so the message can only reach a start event. */
static void start_by_message(struct inquiry *inquiry, json_object *body)
{
    const struct command *command = inquiry->command;

    json_object_object_add(body, "processVariables",
                           json_object_get(json_member(body, "variables")));
    json_object_object_del(body, "variables");
    add_marker(json_section(body, "correlationKeys"), command);
    json_set_string(body, "messageName", command->start_message);
    json_set_flag(body, "resultEnabled", true);
    json_set_string(body, "tenantId", command->tenant);
    json_set_flag(body, "withoutTenantId", !command->tenant);
    add_start(inquiry, g_strdup("/message"), body);
}

static void start(struct engine *engine, const struct command *command, engine_done *done,
                  void *arg)
{
    json_object *body = camunda7_command_body(engine, command, done, arg);
    g_autofree char *suffix = command->tenant
                                  ? engine_path("/tenant-id/", command->tenant, "/start")
                                  : g_strdup("/start");
    struct inquiry *inquiry;

    if (!body)
        return;
    add_marker(json_member(body, "variables"), command);
    inquiry = inquiry_new(engine, command, done, arg);
    if (command->start_message)
        start_by_message(inquiry, body);
    else if (command->version)
        look_for_version(inquiry, body);
    else
        add_start(inquiry, engine_path("/process-definition/key/", command->name, suffix), body);
    inquiry_run(inquiry, inquiry->conclude);
}

enum {
    RUNNING_MARKED,
    PAST_MARKED,
    PAST_BY_KEY,
    RUNNING_COUNT,
    PAST_COUNT,
    PAST_VARIABLES
};

static json_object *conclude_search(struct inquiry *inquiry)
{
    /* Where history keeps variables, an instance without the marker is somebody else's. */
    size_t last = json_length(inquiry_reply(inquiry, PAST_VARIABLES)) ? PAST_MARKED : PAST_BY_KEY;

    for (size_t index = RUNNING_MARKED; index <= last; index++) {
        json_object *found = json_item(inquiry_reply(inquiry, index), 0);
        const char *id = json_string(found, "id");

        if (id && !same(id, inquiry->command->instance))
            return inquiry_instance(id, json_string(found, "endTime") != nullptr);
    }
    /* Without history, an instance that has ended looks like one that never began. */
    if (json_integer(inquiry_reply(inquiry, RUNNING_COUNT), "count") > 0 &&
        json_length(inquiry_reply(inquiry, PAST_COUNT)) == 0)
        return inquiry_finding("unsure");
    return inquiry_finding(nullptr);
}

static json_object *marked_roots(const struct command *command)
{
    json_object *query = json_object_new_object();

    json_set_flag(query, "rootProcessInstances", true);
    camunda7_filter_variable(query, "variables", START_MARKER, json_object_new_string(command->id));
    return query;
}

/* For history level "activity", which keeps instances but not their variables. */
static json_object *recent_by_key(const struct command *command)
{
    g_autofree char *date =
        time_format(g_get_real_time() / 1000 - command->age - CLOCK_SKEW, "+0000");
    json_object *query =
        json_from("{\"sorting\": [{\"sortBy\": \"startTime\", \"sortOrder\": \"desc\"}]}");

    json_set_string(query, "processInstanceBusinessKey", command->key);
    json_set_string(query, "processDefinitionKey", command->name);
    json_set_string(query, "startedAfter", date);
    camunda7_filter_tenant(query, command);
    return query;
}

/* Running ones first: one that ends meanwhile is then in the history. */
static void find_start(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    static const char history[] = "/history/process-instance?maxResults=1";
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);

    inquiry_ask(inquiry, g_strdup("/process-instance?maxResults=1"), marked_roots(command));
    inquiry_ask(inquiry, g_strdup(history), marked_roots(command));
    if (command->doubts > 0) {
        inquiry_ask(inquiry, g_strdup(history), recent_by_key(command));
        inquiry_ask(inquiry, g_strdup("/process-instance/count"), nullptr);
        inquiry_ask(inquiry, g_strdup(history), nullptr);
        inquiry_ask(inquiry,
                    g_strdup("/history/variable-instance?maxResults=1&deserializeValues=false"),
                    nullptr);
    }
    inquiry_run(inquiry, conclude_search);
}

static json_object *conclude_running(struct inquiry *inquiry)
{
    return inquiry_finding("running");
}

static void is_running(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);

    inquiry_ask(inquiry, engine_path("/process-instance/", command->instance, ""), nullptr);
    inquiry_run(inquiry, conclude_running);
}

static void cancel(struct engine *engine, const struct command *command, engine_done *done,
                   void *arg)
{
    char *path = engine_path("/process-instance/", command->instance, "");

    engine_send(
        engine,
        &(struct engine_request){"DELETE", path, json_object_new_object(), .only_once = true}, done,
        arg);
}

static void complete_task(struct engine *engine, const struct command *command, engine_done *done,
                          void *arg)
{
    json_object *body = camunda7_command_body(engine, command, done, arg);

    if (body)
        engine_send(engine,
                    &(struct engine_request){"POST",
                                             engine_path("/task/", command->key, "/complete"), body,
                                             .only_once = true},
                    done, arg);
}

static json_object *conclude_task(struct inquiry *inquiry)
{
    json_object *past = json_item(inquiry_reply(inquiry, 1), 0);

    /* Older engines drop the filter that they do not know, and answer with any task. */
    if (same(json_string(json_item(inquiry_reply(inquiry, 0), 0), "id"), inquiry->command->key))
        return inquiry_finding("open");
    return inquiry_finding(same(json_string(past, "deleteReason"), "completed") ? "completed"
                                                                                : nullptr);
}

static void task_state(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);

    inquiry_ask(inquiry, engine_path("/task?maxResults=1&taskId=", command->key, ""), nullptr);
    inquiry_ask(inquiry, engine_path("/history/task?maxResults=1&taskId=", command->key, ""),
                nullptr);
    inquiry_run(inquiry, conclude_task);
}

const struct commands camunda7_commands = {
    .start = start,
    .find_start = find_start,
    .is_running = is_running,
    .cancel = cancel,
    .complete_task = complete_task,
    .task_state = task_state,
    .find_receivers = camunda7_find_receivers,
    .hand_message = camunda7_hand_message,
    .check_receipt = camunda7_check_receipt,
    .has_ended = camunda7_has_ended,
};
