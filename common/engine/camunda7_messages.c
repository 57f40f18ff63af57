/*
 * Messages on Camunda 7, which neither buffers nor deduplicates them. A message goes to the
 * execution that was seen waiting, never to /message, where it could start an instance.
 */
#include "common/engine/camunda7.h"
#include "common/engine/inquiry.h"

void camunda7_filter_variable(json_object *query, const char *list, const char *name,
                              json_object *value)
{
    json_object *filters = json_object_new_array(), *filter = json_append_object(filters);

    json_set_string(filter, "name", name);
    json_set_string(filter, "operator", "eq");
    json_object_object_add(filter, "value", value);
    json_object_object_add(query, list, filters);
}

void camunda7_filter_tenant(json_object *query, const struct command *command)
{
    json_set_flag(query, "withoutTenantId", !command->tenant);
    if (command->tenant)
        json_set_strings(query, "tenantIdIn", (char *[]){(char *)command->tenant, nullptr});
}

/* The process id, which a definition's id begins with where the engine does not give it. */
static char *process_of(json_object *instance)
{
    const char *id = or_else(json_string(instance, "definitionId"), "");

    return json_string(instance, "definitionKey") ? g_strdup(json_string(instance, "definitionKey"))
                                                  : g_strndup(id, strcspn(id, ":"));
}

/* {instance: execution}, from the first `count` replies. */
static json_object *waiting_executions(const struct inquiry *inquiry, size_t count)
{
    json_object *waiting = json_object_new_object(), *execution;

    for (size_t i = 0; i < count; i++) {
        JSON_EACH (execution, inquiry_reply(inquiry, i)) {
            const char *instance = json_string(execution, "processInstanceId");

            if (instance && same(json_string(execution, "tenantId"), inquiry->command->tenant))
                json_set_string(waiting, instance, json_string(execution, "id"));
        }
    }
    return waiting;
}

static void add_receiver(json_object *receivers, const char *instance, const char *execution)
{
    json_object *receiver = json_append_object(receivers);

    json_set_string(receiver, "instance", instance);
    json_set_string(receiver, "execution", execution);
}

static json_object *one_for_each_process(struct inquiry *inquiry)
{
    size_t last = json_length(inquiry->replies) - 1;
    g_autoptr(json_object) waiting = waiting_executions(inquiry, last);
    g_autoptr(GHashTable) served = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    json_object *receivers = json_object_new_array(), *instance;

    JSON_EACH (instance, inquiry_reply(inquiry, last)) {
        const char *id = or_else(json_string(instance, "id"), "");

        if (json_string(waiting, id) && g_hash_table_add(served, process_of(instance)))
            add_receiver(receivers, id, json_string(waiting, id));
    }
    return receivers;
}

static json_object *conclude_executions(struct inquiry *inquiry)
{
    g_autoptr(json_object) waiting = waiting_executions(inquiry, json_length(inquiry->replies));
    g_autoptr(json_object) receivers = json_object_new_array();
    g_autoptr(json_object) ids = json_object_new_array();
    json_object *query;

    json_object_object_foreach (waiting, instance, execution) {
        add_receiver(receivers, instance, json_object_get_string(execution));
        json_object_array_add(ids, json_object_new_string(instance));
    }
    if (json_length(receivers) <= 1)
        return g_steal_pointer(&receivers);
    query = json_from("{\"sorting\": [{\"sortBy\": \"instanceId\", \"sortOrder\": \"asc\"}]}");
    json_object_object_add(query, "processInstanceIds", g_steal_pointer(&ids));
    inquiry_ask(inquiry, g_strdup("/process-instance?maxResults=1000"), query);
    inquiry->conclude = one_for_each_process;
    return nullptr;
}

static json_object *listeners_query(const struct command *command)
{
    json_object *query = json_object_new_object();

    json_set_string(query, "messageEventSubscriptionName", command->name);
    json_set_flag(query, "active", true);
    return query;
}

/* As on Camunda 8, the key 42 also finds a variable that holds the number. */
static json_object *keys_of(const struct command *command)
{
    g_autoptr(json_object) number = json_from(command->key);
    json_object *keys = json_object_new_array();

    json_object_array_add(keys, json_object_new_string(command->key));
    if (command->correlation_variable && json_object_is_type(number, json_type_int) &&
        same(json_text(number), command->key))
        json_object_array_add(keys, g_steal_pointer(&number));
    return keys;
}

/* Each kind of query has its own names for the two places where a key may be. */
static void filter_key(json_object *query, const struct command *command, const char *variables,
                       const char *business_key, json_object *key)
{
    if (command->correlation_variable)
        camunda7_filter_variable(query, variables, command->correlation_variable, key);
    else
        json_object_object_add(query, business_key, key);
}

static void ask_for_executions(struct inquiry *inquiry, json_object *key)
{
    const struct command *command = inquiry->command;
    json_object *query = listeners_query(command);

    filter_key(query, command, "processVariables", "businessKey", key);
    inquiry_ask(inquiry, g_strdup("/execution?maxResults=500"), query);
}

void camunda7_find_receivers(struct engine *engine, const struct command *command,
                             engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);
    g_autoptr(json_object) keys = keys_of(command);
    json_object *key;

    JSON_EACH (key, keys)
        ask_for_executions(inquiry, json_object_get(key));
    inquiry_run(inquiry, conclude_executions);
}

static char *marker_prefix(const struct command *command, const char *word)
{
    return g_strdelimit(g_strdup_printf(MESSAGE_MARKER "%s_%s", command->id, word), "-", '_');
}

static void add_marker(json_object *variables, const struct command *command, const char *word,
                       int64_t send, bool lasting)
{
    g_autofree char *prefix = marker_prefix(command, word);
    g_autofree char *name = g_strdup_printf("%s%" G_GINT64_FORMAT, prefix, send);
    json_object *marker = json_section(variables, name);

    json_set_string(marker, "type", "Boolean");
    json_set_flag(marker, "value", true);
    if (!lasting)
        json_set_flag(json_section(marker, "valueInfo"), "transient", true);
}

/*
 * A non-interrupting event would take a resend too. But the engine rolls a request back that sets
 * a transient variable where a lasting one has the name. So each send leaves "sent", which stops
 * all later ones, and "shut" for all earlier ones, which may still be on their way.
 */
void camunda7_hand_message(struct engine *engine, const struct command *command, engine_done *done,
                           void *arg)
{
    json_object *body = camunda7_command_body(engine, command, done, arg);
    g_autofree char *rest = engine_path("/messageSubscriptions/", command->name, "/trigger");

    if (!body)
        return;
    for (int64_t send = 0; send <= command->doubts; send++) {
        add_marker(json_member(body, "variables"), command, "sent", send, send == command->doubts);
        add_marker(json_member(body, "variables"), command, "shut", send, send < command->doubts);
    }
    engine_send(engine,
                &(struct engine_request){"POST",
                                         engine_path("/execution/", command->execution, rest), body,
                                         .only_once = true},
                done, arg);
}

enum {
    LISTENERS,
    RUNNING,
    MARKERS,
    PAST_MARKERS,
    PAST_VARIABLES
};

static bool any(const struct inquiry *inquiry, size_t index)
{
    return json_integer(inquiry_reply(inquiry, index), "count") > 0;
}

static json_object *conclude_receipt(struct inquiry *inquiry)
{
    json_object *execution;

    if (any(inquiry, MARKERS) || any(inquiry, PAST_MARKERS))
        return inquiry_finding("received");
    JSON_EACH (execution, inquiry_reply(inquiry, LISTENERS)) {
        if (same(json_string(execution, "id"), inquiry->command->execution))
            return inquiry_finding("listening");
    }
    return inquiry_finding(any(inquiry, RUNNING) || any(inquiry, PAST_VARIABLES) ? nullptr
                                                                                 : "unsure");
}

static json_object *of_instance(const struct command *command, const char *filter, const char *like)
{
    json_object *query = json_object_new_object();

    json_set_strings(query, filter, (char *[]){(char *)command->instance, nullptr});
    json_set_string(query, "variableNameLike", like);
    return query;
}

/* The markers last, so that a send which lands meanwhile is seen. */
void camunda7_check_receipt(struct engine *engine, const struct command *command, engine_done *done,
                            void *arg)
{
    static const char history[] = "/history/variable-instance/count";
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);
    g_autofree char *like = marker_prefix(command, "sent%");
    json_object *listeners = listeners_query(command);

    json_set_string(listeners, "processInstanceId", command->instance);
    inquiry_ask(inquiry, g_strdup("/execution?maxResults=500"), listeners);
    inquiry_ask(inquiry, g_strdup("/process-instance/count"),
                of_instance(command, "processInstanceIds", nullptr));
    inquiry_ask(inquiry, g_strdup("/variable-instance/count"),
                of_instance(command, "processInstanceIdIn", like));
    inquiry_ask(inquiry, g_strdup(history), of_instance(command, "processInstanceIdIn", like));
    inquiry_ask(inquiry, g_strdup(history), of_instance(command, "processInstanceIdIn", nullptr));
    inquiry_run(inquiry, conclude_receipt);
}

/* For each key, the finished instances were counted and then the unfinished. */
static json_object *conclude_ended(struct inquiry *inquiry)
{
    bool finished = false, unfinished = false;

    for (size_t i = 0; i < json_length(inquiry->replies); i += 2) {
        finished |= any(inquiry, i);
        unfinished |= any(inquiry, i + 1);
    }
    return inquiry_finding(finished && !unfinished ? "ended" : nullptr);
}

static void count_instances(struct inquiry *inquiry, const char *state, json_object *key)
{
    const struct command *command = inquiry->command;
    json_object *query = inquiry_finding(state);

    filter_key(query, command, "variables", "processInstanceBusinessKey", key);
    camunda7_filter_tenant(query, command);
    inquiry_ask(inquiry, g_strdup("/history/process-instance/count"), query);
}

void camunda7_has_ended(struct engine *engine, const struct command *command, engine_done *done,
                        void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, command, done, arg);
    g_autoptr(json_object) keys = keys_of(command);
    json_object *key;

    JSON_EACH (key, keys) {
        count_instances(inquiry, "finished", json_object_get(key));
        count_instances(inquiry, "unfinished", json_object_get(key));
    }
    inquiry_run(inquiry, conclude_ended);
}
