/* From a request or a record to an event: who sent it, its ids, and whether it can be used at all.
 */
#include "common/base/log.h"
#include "common/handler/contract.h"
#include "common/http/trace.h"
#include "daemons/inbox/bodies.h"
#include "daemons/inbox/senders.h"
#include "daemons/inbox/store.h"

static const char *id_place(const struct source_config *source)
{
    if (source->event_id || source->endpoint.type != PROTOCOL_HTTP)
        return or_else(source->event_id, RECORD_ID);
    return source->auth == SENDER_STANDARD_WEBHOOKS ? "webhook-id" : "/id";
}

/* Kafka keeps each key's order, and unless told otherwise so do we. */
static const char *key_place(const struct envelope *envelope, const struct source_config *source)
{
    if (source->correlation_key || source->business_id)
        return source->correlation_key;
    if (source->results)
        return "/taskId";
    return source->endpoint.type == PROTOCOL_KAFKA &&
                   id_is_valid(or_else(envelope->record->key, ""))
               ? RECORD_KEY
               : nullptr;
}

/* Keeps the first problem, and still reads the rest: they help whoever looks at a dead event. */
static void read_ids(const struct envelope *envelope, const struct source_config *source,
                     json_object *body, json_object *event, GError **problem)
{
    const char *const places[][2] = {{"event_id", id_place(source)},
                                     {"event_type", source->event_type},
                                     {"business_id", source->business_id},
                                     {"correlation_key", key_place(envelope, source)}};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const char *value;

        /* A long topic's name makes a position longer than a sender's id may be. */
        if (same(places[i][1], RECORD_ID) && source->endpoint.type == PROTOCOL_KAFKA)
            value = envelope->record->id;
        else
            body_pick(envelope, body, places[i][1], &value, *problem ? nullptr : problem);
        json_set_string(event, places[i][0], value);
    }
    /* A result needs none: its job takes only one. */
    if (!*problem && !json_member(event, "event_id") && !source->results)
        (void)fail(problem, "it has no id at %s",
                   same(id_place(source), RECORD_ID) ? "message_id" : id_place(source));
}

static void add_forward(const struct source_config *source, json_object *body, json_object *event,
                        GError **problem)
{
    json_object *forward = source->message || source->results || source->dead_letter
                               ? json_section(event, "forward")
                               : nullptr;

    json_set_string(forward, "dead_letter", source->dead_letter);
    if (source->results && !*problem) {
        json_object_object_add(forward, "result", contract_read_result(body, problem));
        g_prefix_error(problem, "malformed: ");
    }
    if (!source->message)
        return;
    json_set_string(forward, "message", source->message);
    json_set_integer(forward, "ttl", source->ttl);
    json_set_string(forward, "engine", source->engine);
    json_set_string(forward, "correlation_variable", source->correlation_variable);
}

/* A broker cannot be refused, so what is too large is kept in part, as dead. */
static const char *record_body(const struct record *record, size_t *length, GError **problem)
{
    *length = record->body ? record->body->len : 0;
    if (!record->body)
        (void)fail(problem, "it is a tombstone");
    else if (record->length > *length)
        (void)fail(problem, "its %zu bytes are more than max_body; only the beginning is kept",
                   record->length);
    return record->body ? record->body->str : "";
}

json_object *events_read(const struct envelope *envelope, const struct source_config *source)
{
    g_autoptr(GError) problem = nullptr;
    size_t length;
    const char *bytes = envelope->record ? record_body(envelope->record, &length, &problem)
                                         : request_body(envelope->request, &length);
    const char *text = bytes;
    g_autoptr(json_object) body = nullptr;
    g_autofree char *encoded = nullptr, *made_up = nullptr, *trace = nullptr;
    json_object *event;

    if (!problem && body_parse(&text, length, &body, &problem) == BODY_TOO_DEEP &&
        envelope->request)
        return nullptr;
    event = json_object_new_object();
    json_set_string(event, "source", source->handler.name);
    read_ids(envelope, source, body, event, &problem);
    /* Not a digest: two events without an id may have the same body. */
    if (!json_member(event, "event_id"))
        made_up = source->endpoint.type == PROTOCOL_KAFKA ? g_strdup(envelope->record->id)
                                                          : g_uuid_string_random();
    json_set_string(event, "event_id", made_up);
    add_forward(source, body, event, &problem);
    json_set_string(event, "problem", problem ? problem->message : nullptr);
    trace = traceparent_continue(envelope_header(envelope, "traceparent"));
    json_set_string(event, "correlation_id", trace);
    encoded = g_base64_encode((const guchar *)bytes, length);
    json_set_string(event, "body", encoded);
    return event;
}

void events_receive(struct evhttp_request *request, const char *name)
{
    const struct source_config *source = config_source(inbox.config, name);
    g_autoptr(GError) error = nullptr;
    json_object *event;

    if (!source || source->endpoint.type != PROTOCOL_HTTP) {
        respond_problem(request, 404, "there is no such source");
    } else if (!sender_is_genuine(request, source, &error)) {
        log_event(LOG_DEBUG, "callback_refused", "source", name, "reason", error->message);
        request_add_header(request, "WWW-Authenticate",
                           source->auth == SENDER_BASIC ? "Basic realm=\"lockstep\"" : "Bearer");
        respond_problem(request, 401, error->message);
    } else if ((event = events_read(&(struct envelope){request}, source))) {
        store_add(&(struct envelope){request}, event);
    } else {
        respond_problem(request, 422,
                        "the body is nested more than " G_STRINGIFY(DEEPEST_BODY) " deep");
    }
}
