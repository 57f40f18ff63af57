/* Events for an HTTP destination: at least once, with a key by which the receiver knows a repeat.
 */
#include "common/base/text.h"
#include "common/http/client.h"
#include "common/http/signature.h"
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
    const char *detail = reply->body->len ? reply->body->str : NULL;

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
        delivery_finish(delivery, "delivered", NULL);
    else if (reply->status >= 500)
        delivery_fail(delivery, reason, detail);
    else
        delivery_stick(delivery, "dead", reason, detail);
}

void webhook_send(struct delivery *delivery, const char *idempotency_key)
{
    const struct destination_config *config = delivery->target->destination;
    const struct command *event = &delivery->command;
    const char *now = NUMBER(g_get_real_time() / G_USEC_PER_SEC);
    g_autofree char *type = g_uri_escape_string(event->name, "/:", FALSE);
    g_autofree char *key = g_uri_escape_string(event->key, "/:", FALSE);
    g_autofree char *bearer = config->token ? g_strconcat("Bearer ", config->token, NULL) : NULL;
    g_autofree char *signature = config->secret
                                     ? webhook_sign(config->secret, event->id, now,
                                                    delivery->payload, strlen(delivery->payload))
                                     : NULL;
    const struct http_header headers[] = {
        {"Idempotency-Key", idempotency_key},
        {"traceparent", event->correlation_id},
        {"webhook-id", event->id},
        {"webhook-timestamp", now},
        {"webhook-signature", signature},
        {"Lockstep-Event-Type", type},
        {"Lockstep-Key", key},
        {NULL},
    };

    delivery->era = gate_note_request(&delivery->target->gate);
    http_send(delivery->target->http,
              &(struct http_request){.method = "POST",
                                     .url = config->endpoint.url,
                                     .authorization = bearer,
                                     .content_type = "application/json",
                                     .headers = headers,
                                     .body = delivery->payload,
                                     .timeout = config->timeout},
              on_reply, delivery);
}
