/* What the outbox asks of Camunda 8. */
#include "common/base/text.h"
#include "common/engine/camunda8.h"
#include "common/engine/inquiry.h"
#include "common/engine/numbers.h"

/* For this long the engine knows a start message again by its id. */
#define START_MESSAGE_TTL HOUR

#define BUSINESS_ID_MINOR 9

/* NULL if it has already called `done`. */
static json_object *body_with_variables(struct engine *engine, const struct command *command,
                                        engine_done *done, void *arg)
{
    json_object *variables = json_from(command->variables), *body;

    if (!variables) {
        engine_refuse(engine, "the variables are nested too deep", done, arg);
        return nullptr;
    }
    numbers_fit_engine(variables);
    body = json_object_new_object();
    json_object_object_add(body, "variables", variables);
    return body;
}

static void describe_message(json_object *body, const struct command *command, const char *name,
                             const char *key, int64_t ttl)
{
    g_autofree char *id =
        g_strjoin("-", command->id, command->revived ? NUMBER(command->revived) : nullptr, nullptr);

    json_set_string(body, "name", name);
    json_set_string(body, "correlationKey", key);
    json_set_integer(body, "timeToLive", ttl);
    json_set_string(body, "messageId", id);
    json_set_string(body, "tenantId", command->tenant);
}

struct publication {
    engine_done *done;
    void *arg;
};

/* The engine refuses a message whose id it has in its buffer: an earlier send arrived. */
static void on_published(void *arg, const struct engine_reply *reply)
{
    g_autofree struct publication *publication = arg;
    bool taken = reply->verdict == VERDICT_OK || reply->verdict == VERDICT_LATER;

    publication->done(publication->arg, taken ? &(struct engine_reply){VERDICT_OK} : reply);
}

static void send_publication(struct engine *engine, json_object *body, engine_done *done, void *arg)
{
    engine_send(engine, &(struct engine_request){"POST", g_strdup("/messages/publication"), body},
                on_published,
                g_memdup2(&(struct publication){done, arg}, sizeof(struct publication)));
}

static void publish(struct engine *engine, const struct command *command, engine_done *done,
                    void *arg)
{
    json_object *body = body_with_variables(engine, command, done, arg);

    if (!body)
        return;
    describe_message(body, command, command->name, command->key, command->ttl);
    send_publication(engine, body, done, arg);
}

static json_object *conclude_start(struct inquiry *inquiry)
{
    return inquiry_instance(camunda8_key(inquiry_reply(inquiry, 0), "processInstanceKey"), false);
}

static void start(struct engine *engine, const struct command *command, engine_done *done,
                  void *arg)
{
    json_object *body = body_with_variables(engine, command, done, arg);
    struct inquiry *inquiry;

    if (!body)
        return;
    json_set_string(json_member(body, "variables"), START_MARKER, command->id);
    json_set_string(json_member(body, "variables"), TRACE_VARIABLE, command->correlation_id);
    /* Under the business id as its key, it would wait for an earlier instance's end. */
    if (command->start_message) {
        describe_message(body, command, command->start_message, command->id, START_MESSAGE_TTL);
        send_publication(engine, body, done, arg);
        return;
    }
    json_set_string(body, "processDefinitionId", command->name);
    if (command->version)
        json_set_integer(body, "processDefinitionVersion", command->version);
    json_set_string(body, "tenantId", command->tenant);
    if (camunda8_at_least(engine->version, BUSINESS_ID_MINOR))
        json_set_string(body, "businessId", command->key);
    inquiry = inquiry_new(engine, command, done, arg);
    inquiry_send(inquiry, &(struct engine_request){"POST", g_strdup("/process-instances"), body,
                                                   .only_once = true});
    inquiry_run(inquiry, conclude_start);
}

bool camunda8_has_ended(json_object *instance)
{
    const char *state = json_string(instance, "state");

    return same(state, "COMPLETED") || same(state, "TERMINATED");
}

static json_object *conclude_search(struct inquiry *inquiry)
{
    json_object *instance;

    /* A process that calls itself passes the marker on. */
    JSON_EACH (instance, json_member(inquiry_reply(inquiry, 0), "items")) {
        if (!json_member(instance, "parentProcessInstanceKey"))
            return inquiry_instance(camunda8_key(instance, "processInstanceKey"),
                                    camunda8_has_ended(instance));
    }
    return inquiry_finding(nullptr);
}

static void find_start(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);
    json_object *query = json_object_new_object(), *filter = json_section(query, "filter");
    json_object *variables = json_object_new_array(), *marker = json_append_object(variables);
    g_autofree char *quoted = g_strconcat("\"", command->id, "\"", nullptr);

    json_set_string(marker, "name", START_MARKER);
    json_set_string(marker, "value", quoted);
    json_object_object_add(filter, "variables", variables);
    json_set_string(filter, "processDefinitionId", command->name);
    inquiry_ask(inquiry, g_strdup("/process-instances/search"), query);
    inquiry_run(inquiry, conclude_search);
}

static json_object *conclude_running(struct inquiry *inquiry)
{
    return inquiry_finding(camunda8_has_ended(inquiry_reply(inquiry, 0)) ? nullptr : "running");
}

static void is_running(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);

    inquiry_ask(inquiry, engine_path("/process-instances/", command->instance, ""), nullptr);
    inquiry_run(inquiry, conclude_running);
}

static void cancel(struct engine *engine, const struct command *command, engine_done *done,
                   void *arg)
{
    char *path = engine_path("/process-instances/", command->instance, "/cancellation");

    engine_send(engine,
                &(struct engine_request){"POST", path, json_object_new_object(), .only_once = true},
                done, arg);
}

static void complete_task(struct engine *engine, const struct command *command, engine_done *done,
                          void *arg)
{
    json_object *body = nullptr;

    if (g_ascii_string_to_signed(command->key, 10, 0, INT64_MAX, nullptr, nullptr))
        body = body_with_variables(engine, command, done, arg);
    else
        engine_refuse(engine, "a task's id on Camunda 8 is a number", done, arg);
    if (body)
        engine_send(engine,
                    &(struct engine_request){
                        "POST", engine_path("/user-tasks/", command->key, "/completion"), body,
                        .only_once = true},
                    done, arg);
}

static json_object *conclude_task(struct inquiry *inquiry)
{
    const char *state = json_string(inquiry_reply(inquiry, 0), "state");

    if (same(state, "COMPLETED"))
        return inquiry_finding("completed");
    return inquiry_finding(same(state, "CANCELED") ? nullptr : "open");
}

static void task_state(struct engine *engine, const struct command *command, engine_done *done,
                       void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);

    inquiry_ask(inquiry, engine_path("/user-tasks/", command->key, ""), nullptr);
    inquiry_run(inquiry, conclude_task);
}

const struct commands camunda8_commands = {
    .lags = true,
    .guards_business_ids = true,
    .start = start,
    .find_start = find_start,
    .is_running = is_running,
    .cancel = cancel,
    .complete_task = complete_task,
    .task_state = task_state,
    .publish = publish,
};
