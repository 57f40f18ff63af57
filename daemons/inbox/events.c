/* From a request to an event: who sent it, its ids, and whether it can be used at all. */
#include "common/base/log.h"
#include "daemons/inbox/bodies.h"
#include "daemons/inbox/senders.h"
#include "daemons/inbox/store.h"

static const char *id_place(const struct source_config *source)
{
    return or_else(source->event_id,
                   source->auth == SENDER_STANDARD_WEBHOOKS ? "webhook-id" : "/id");
}

/* Keeps the first problem, and still reads the rest: they help whoever looks at a dead event. */
static void read_ids(struct evhttp_request *request, const struct source_config *source,
                     json_object *body, json_object *event, GError **problem)
{
    const char *const places[][2] = {{"event_id", id_place(source)},
                                     {"event_type", source->event_type},
                                     {"business_id", source->business_id},
                                     {"correlation_key", source->correlation_key}};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const char *value;

        body_pick(request, body, places[i][1], &value, *problem ? NULL : problem);
        json_set_string(event, places[i][0], value);
    }
    if (!*problem && !json_member(event, "event_id"))
        (void)fail(problem, "it has no id at %s", id_place(source));
}

static void add_forward(const struct source_config *source, json_object *event)
{
    json_object *forward = json_section(event, "forward");

    json_set_string(forward, "message", source->message);
    json_set_integer(forward, "ttl", source->ttl);
    json_set_string(forward, "engine", source->engine);
    json_set_string(forward, "correlation_variable", source->correlation_variable);
}

/* NULL if the body is nested too deep. */
static json_object *read_event(struct evhttp_request *request, const struct source_config *source)
{
    size_t length;
    const char *bytes = request_body(request, &length), *text = bytes;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_object) body = NULL;
    g_autofree char *encoded = NULL, *made_up = NULL;
    json_object *event;

    if (body_parse(&text, length, &body, &problem) == BODY_TOO_DEEP)
        return NULL;
    event = json_object_new_object();
    json_set_string(event, "source", source->handler.name);
    read_ids(request, source, body, event, &problem);
    /* Not a digest: two events without an id may have the same body. */
    if (!json_member(event, "event_id"))
        made_up = g_uuid_string_random();
    json_set_string(event, "event_id", made_up);
    json_set_string(event, "problem", problem ? problem->message : NULL);
    if (source->message)
        add_forward(source, event);
    encoded = g_base64_encode((const guchar *)bytes, length);
    json_set_string(event, "body", encoded);
    return event;
}

void events_receive(struct evhttp_request *request, const char *name)
{
    const struct source_config *source = config_source(inbox.config, name);
    g_autoptr(GError) error = NULL;
    json_object *event;

    if (!source) {
        respond_problem(request, 404, "there is no such source");
    } else if (!sender_is_genuine(request, source, &error)) {
        log_event(LOG_DEBUG, "callback_refused", "source", name, "reason", error->message);
        request_add_header(request, "WWW-Authenticate",
                           source->auth == SENDER_BASIC ? "Basic realm=\"lockstep\"" : "Bearer");
        respond_problem(request, 401, error->message);
    } else if ((event = read_event(request, source))) {
        store_add(request, event);
    } else {
        respond_problem(request, 422,
                        "the body is nested more than " G_STRINGIFY(DEEPEST_BODY) " deep");
    }
}
