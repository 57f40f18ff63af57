#include "daemons/inbox/consumers.h"

#include "common/child/child.h"
#include "daemons/inbox/store.h"

static GPtrArray *consumers;

void consumers_start(void)
{
    const struct source_config *source;

    if (consumers)
        return;
    consumers = g_ptr_array_new();
    ARRAY_EACH (source, inbox.config->sources) {
        const struct broker *broker = broker_for(&source->endpoint);

        if (broker && !child_draining())
            g_ptr_array_add(consumers, broker->new_consumer(
                                           &(struct broker_client){inbox.config,
                                                                   &source->endpoint,
                                                                   {"source", source->handler.name},
                                                                   inbox_soon}));
    }
}

static void take_from(struct broker_client *consumer)
{
    const struct source_config *source = config_source(inbox.config, consumer->health.name);
    int64_t room =
        source->handler.max_pending - store_pending(source->handler.name) - store_backlog();
    struct envelope envelope = {.consumer = consumer};

    while (room-- > 0 && store_has_room() &&
           (envelope.record = broker_for(consumer->endpoint)->next(consumer)))
        store_add(&envelope, events_read(&envelope, source));
}

void consumers_pump(void)
{
    static unsigned turn;

    if (!consumers || consumers->len == 0 || child_draining() || !store_has_room())
        return;
    turn++;
    for (unsigned i = 0; i < consumers->len; i++)
        take_from(consumers->pdata[(turn + i) % consumers->len]);
}

void consumers_describe(json_object *sources)
{
    const struct broker_client *consumer;

    if (!consumers)
        return;
    ARRAY_EACH (consumer, consumers)
        health_describe(&consumer->health, json_section(sources, consumer->health.name));
}

void consumers_close(callback *done)
{
    consumers_start();
    brokers_close(consumers, done);
}
