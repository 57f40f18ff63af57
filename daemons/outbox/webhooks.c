/* Events for an HTTP destination: at least once, with a key by which the receiver knows a repeat.
 */
#include "common/http/webhook.h"
#include "daemons/outbox/delivery.h"

static bool is_outage(const struct http_reply *reply)
{
    long status = reply->status;

    if (reply->result != HTTP_ANSWERED)
        return reply->result != HTTP_TOO_LARGE;
    return status == 408 || status == 429 || (status >= 502 && status <= 504);
}

static void on_reply(void *arg, const struct http_reply *reply)
{
    struct delivery *delivery = arg;
    struct gate *gate = &delivery->target->gate;
    int64_t pause = MIN(reply->retry_after, LONGEST_RETRY_AFTER);
    g_autofree char *reason = reply->result == HTTP_ANSWERED
                                  ? g_strdup_printf("HTTP %ld", reply->status)
                                  : g_strdup(reply->reason);
    const char *detail = reply->body->len ? reply->body->str : nullptr;

    if (is_outage(reply) || (reply->status >= 500 && pause > 0)) {
        /* What the server asks for counts even if another request has closed the gate. */
        gate_note_setback(gate, pause > 0 ? gate->era : delivery->era,
                          reply->result == HTTP_UNTRUSTED ? HEALTH_REFUSED : HEALTH_AWAY, reason,
                          pause);
        delivery_put_off(delivery, reason, pause);
        return;
    }
    gate_note_success(gate, delivery->era);
    if (reply->status / 100 == 2)
        delivery_finish(delivery, "delivered", nullptr);
    else if (reply->status >= 500)
        delivery_fail(delivery, reason, detail);
    else
        delivery_stick(delivery, "dead", reason, detail);
}

void webhook_send(struct delivery *delivery, const char *idempotency_key)
{
    const struct destination_config *config = delivery->target->destination;
    const struct command *event = &delivery->command;
    g_autofree char *type = g_uri_escape_string(event->name, "/:", FALSE);
    g_autofree char *key = g_uri_escape_string(event->key, "/:", FALSE);
    const struct webhook webhook = {
        .url = config->endpoint.url,
        .token = config->token,
        .secret = config->secret,
        .id = event->id,
        .idempotency_key = idempotency_key,
        .traceparent = event->correlation_id,
        .more = {{"Lockstep-Event-Type", type}, {"Lockstep-Key", key}},
        .body = delivery->payload,
        .timeout = config->timeout,
    };

    delivery->era = gate_note_request(&delivery->target->gate);
    webhook_post(delivery->target->http, &webhook, on_reply, delivery);
}
