/* Everything here comes from the search, which is some time behind the engine. */
#include "common/base/text.h"
#include "common/engine/camunda8.h"
#include "common/engine/observations.h"

#define INSTANCE_KEY "processInstanceKey"
#define MOST_CORRELATION_PAGES 100

static void needs_items(struct engine *engine, struct engine_reply *reply)
{
    observation_needs_list(reply, json_member(reply->body, "items"));
}

/* Keeps the reply whole, for its cursor. */
static void needs_page(struct engine *engine, struct engine_reply *reply)
{
    json_object *page = json_object_get(reply->body);

    needs_items(engine, reply);
    engine_reply_set_body(reply, page);
}

/* Returns the query, to be filled in. */
static json_object *search(struct inquiry *inquiry, const char *kind, size_t limit,
                           void (*inspect)(struct engine *, struct engine_reply *))
{
    json_object *query = json_object_new_object();

    json_set_integer(json_section(query, "page"), "limit", (int64_t)limit);
    inquiry_send(inquiry, &(struct engine_request){"POST", g_strdup_printf("/%s/search", kind),
                                                   query, .inspect = inspect});
    return query;
}

/* Returns the filter. Ids that a Camunda 7 left under this engine's name would spoil the search. */
static json_object *search_keys(struct inquiry *inquiry, const char *kind, const char *field,
                                json_object *ids)
{
    json_object *filter =
        json_section(search(inquiry, kind, json_length(ids), needs_items), "filter");
    json_object *keys = json_object_new_array(), *id;

    JSON_EACH (id, ids) {
        bool is_key = g_ascii_string_to_signed(json_object_get_string(id), 10, 0, INT64_MAX,
                                               nullptr, nullptr);

        json_object_array_add(keys, is_key ? json_object_get(id) : json_object_new_string("0"));
    }
    json_object_object_add(json_section(filter, field), "$in", keys);
    return filter;
}

/* Returns the filter. */
static json_object *search_page(struct inquiry *inquiry, const char *kind, const char *after)
{
    json_object *query = search(inquiry, kind, LISTING_PAGE, needs_page);

    json_set_string(json_section(query, "page"), "after", after);
    return json_section(query, "filter");
}

static const char *next_page(json_object *page)
{
    return json_length(json_member(page, "items")) == LISTING_PAGE
               ? json_string(json_member(page, "page"), "endCursor")
               : nullptr;
}

static bool is_root(json_object *instance)
{
    return json_string(instance, INSTANCE_KEY) &&
           !json_member(instance, "parentProcessInstanceKey");
}

static json_object *conclude_horizon(struct inquiry *inquiry)
{
    const char *newest = json_string(json_item(inquiry_reply(inquiry, 0), 0), "startDate");
    json_object *horizon = json_object_new_object();

    if (newest)
        json_set_integer(horizon, "newest", time_parse(newest));
    return horizon;
}

static void horizon(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    json_object_object_add(search(inquiry, "process-instances", 1, needs_items), "sort",
                           json_from("[{\"field\": \"startDate\", \"order\": \"DESC\"}]"));
    inquiry_run(inquiry, conclude_horizon);
}

static void ask_for_occupied(struct inquiry *inquiry, const char *definition)
{
    inquiry_send(inquiry,
                 &(struct engine_request){"POST",
                                          engine_path("/process-definitions/", definition,
                                                      "/statistics/element-instances"),
                                          json_from("{\"filter\": {\"state\": \"ACTIVE\"}}"),
                                          .inspect = needs_items});
}

static void ask_who_is_at(struct inquiry *inquiry, json_object *ids, const char *element)
{
    json_object *filter = search_keys(inquiry, "process-instances", INSTANCE_KEY, ids);

    json_set_string(filter, "elementId", element);
    json_set_string(filter, "elementInstanceState", "ACTIVE");
}

static json_object *conclude_instances(struct inquiry *inquiry)
{
    static const struct element_search elements = {ask_for_occupied, "elementId", "active",
                                                   ask_who_is_at, INSTANCE_KEY};
    json_object *found = inquiry_reply(inquiry, 0), *instance;

    if (!observation_is_about(found, INSTANCE_KEY, json_member(inquiry->question, "instances")))
        return observation_refuse(inquiry);
    JSON_EACH (instance, found) {
        const char *key = json_string(instance, INSTANCE_KEY);
        bool completed = same(json_string(instance, "state"), "COMPLETED");

        if (camunda8_has_ended(instance))
            observation_note(inquiry, key, completed ? "ended" : "cancelled", nullptr);
        else
            json_set_flag(observation_note(inquiry, key, "active",
                                           json_string(instance, "processDefinitionKey")),
                          "incident", json_flag(instance, "hasIncident"));
    }
    return observation_place(inquiry, &elements);
}

static void instances(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    search_keys(inquiry, "process-instances", INSTANCE_KEY, json_member(question, "instances"));
    inquiry_run(inquiry, conclude_instances);
}

static json_object *conclude_running(struct inquiry *inquiry)
{
    json_object *page = json_from("{\"instances\": {}}"), *instance;

    JSON_EACH (instance, json_member(inquiry_reply(inquiry, 0), "items")) {
        if (is_root(instance))
            json_object_object_add(json_member(page, "instances"),
                                   json_string(instance, INSTANCE_KEY),
                                   json_object_get(json_member(instance, "businessId")));
    }
    json_set_string(page, "next", next_page(inquiry_reply(inquiry, 0)));
    return page;
}

static void running(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *filter = search_page(inquiry, "process-instances", json_string(question, "from"));

    json_set_string(filter, "processDefinitionId", json_string(question, "process"));
    json_set_string(filter, "state", "ACTIVE");
    inquiry_run(inquiry, conclude_running);
}

static json_object *conclude_markers(struct inquiry *inquiry)
{
    json_object *events, *variable;

    if (!observation_is_about(inquiry_reply(inquiry, 0), INSTANCE_KEY, inquiry->question))
        return observation_refuse(inquiry);
    events = json_object_new_object();
    JSON_EACH (variable, inquiry_reply(inquiry, 0))
        json_object_object_add(events, json_string(variable, INSTANCE_KEY),
                               json_from(json_string(variable, "value")));
    return events;
}

static void markers(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    json_set_string(search_keys(inquiry, "variables", INSTANCE_KEY, question), "name",
                    START_MARKER);
    inquiry_run(inquiry, conclude_markers);
}

static json_object *conclude_started(struct inquiry *inquiry)
{
    json_object *keys = json_object_new_array(), *instance;

    JSON_EACH (instance, inquiry_reply(inquiry, 0)) {
        if (is_root(instance) && !same(json_string(instance, "state"), "TERMINATED"))
            json_object_array_add(keys, json_object_get(json_member(instance, INSTANCE_KEY)));
    }
    return keys;
}

static void started(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    json_object *filter =
        json_section(search(inquiry, "process-instances", 100, needs_items), "filter");
    json_object *variables = json_object_new_array(), *marker = json_append_object(variables);

    json_set_string(marker, "name", START_MARKER);
    json_set_string(marker, "value", json_text(json_member(question, "event")));
    json_object_object_add(filter, "variables", variables);
    json_set_string(filter, "processDefinitionId", json_string(question, "process"));
    inquiry_run(inquiry, conclude_started);
}

static const char *fate_of(json_object *job)
{
    const char *state = json_string(job, "state");

    if (same(state, "COMPLETED") || same(state, "ERROR_THROWN"))
        return "completed";
    return same(state, "CANCELED") ? "cancelled" : "open";
}

static json_object *conclude_jobs(struct inquiry *inquiry)
{
    g_autoptr(json_object) ids = json_column(inquiry->question, "job");
    json_object *fates, *job;

    if (!observation_is_about(inquiry_reply(inquiry, 0), "jobKey", ids))
        return observation_refuse(inquiry);
    fates = json_object_new_object();
    JSON_EACH (job, inquiry_reply(inquiry, 0))
        json_set_string(fates, json_string(job, "jobKey"), fate_of(job));
    return fates;
}

static void jobs(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);
    g_autoptr(json_object) ids = json_column(question, "job");

    search_keys(inquiry, "jobs", "jobKey", ids);
    inquiry_run(inquiry, conclude_jobs);
}

static void ask_for_correlations(struct inquiry *inquiry, const char *after)
{
    json_object *filter = search_page(inquiry, "correlated-message-subscriptions", after), *message;
    int64_t earliest = INT64_MAX;
    g_autofree char *since = nullptr;

    JSON_EACH (message, inquiry->question)
        earliest = MIN(earliest, json_integer(message, "since"));
    since = time_format(earliest, "Z");
    json_set_string(json_section(filter, "correlationTime"), "$gte", since);
    json_object_object_add(json_section(filter, "messageName"), "$in",
                           json_column(inquiry->question, "name"));
    json_object_object_add(json_section(filter, "correlationKey"), "$in",
                           json_column(inquiry->question, "key"));
}

static json_object *conclude_correlations(struct inquiry *inquiry)
{
    g_autoptr(json_object) keys = json_column(inquiry->question, "key");
    json_object *page = observation_reply(inquiry, 0), *found;

    if (!observation_is_about(json_member(page, "items"), "correlationKey", keys) ||
        json_length(inquiry->replies) > MOST_CORRELATION_PAGES)
        return observation_refuse(inquiry);
    JSON_EACH (found, json_member(page, "items")) {
        json_object *correlation = json_append_object(inquiry->kept);

        json_set_string(correlation, "name", json_string(found, "messageName"));
        json_set_string(correlation, "key", json_string(found, "correlationKey"));
        json_set_string(correlation, "tenant", json_string(found, "tenantId"));
        json_set_string(correlation, "message", camunda8_key(found, "messageKey"));
        json_set_string(correlation, "instance", camunda8_key(found, INSTANCE_KEY));
        json_set_integer(correlation, "time", time_parse(json_string(found, "correlationTime")));
    }
    if (!next_page(page))
        return json_object_get(inquiry->kept);
    ask_for_correlations(inquiry, next_page(page));
    return nullptr;
}

static void correlations(struct engine *engine, json_object *question, engine_done *done, void *arg)
{
    struct inquiry *inquiry = inquiry_about(engine, question, done, arg);

    inquiry->kept = json_object_new_array();
    ask_for_correlations(inquiry, nullptr);
    inquiry_run(inquiry, conclude_correlations);
}

const struct observations camunda8_observations = {
    .lags = true,
    .horizon = horizon,
    .instances = instances,
    .running = running,
    .markers = markers,
    .started = started,
    .jobs = jobs,
    .correlations = correlations,
};
