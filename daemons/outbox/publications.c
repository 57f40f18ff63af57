/* Events for a destination. One for a broker is delivered once the broker has acknowledged it. */
#include "daemons/outbox/delivery.h"

static void on_published(void *delivery, enum publish_result result, const char *reason)
{
    if (result == PUBLISH_ACKNOWLEDGED)
        delivery_finish(delivery, "delivered", nullptr);
    else if (result == PUBLISH_AWAY)
        delivery_put_off(delivery, reason, 0);
    else if (result == PUBLISH_FAILED)
        delivery_fail(delivery, reason, nullptr);
    else
        delivery_stick(delivery, "dead", reason, nullptr);
}

void publication_deliver(struct delivery *delivery)
{
    const struct command *event = &delivery->command;
    struct broker_client *client = delivery->target->broker;
    /* A job that is dispatched again is a new event, and still the same job. */
    const char *key =
        or_else(json_string(json_member(delivery->facts, "options"), "idempotency_key"), event->id);
    const struct http_header headers[] = {{"Idempotency-Key", key},
                                          {"Lockstep-Event-Type", event->name},
                                          {"Lockstep-Key", event->key},
                                          {"traceparent", event->correlation_id},
                                          {nullptr}};

    if (client)
        broker_for(client->endpoint)
            ->publish(client,
                      &(struct publication){event->id, event->name, event->key, headers,
                                            delivery->payload},
                      on_published, delivery);
    else
        webhook_send(delivery, key);
}
