/* AMQP 0-9-1, as RabbitMQ speaks it: the loop's side of a link. */
#include "common/base/log.h"
#include "common/broker/amqp_link.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sysexits.h>

#define LONGEST_SHORT_STRING 255
#define CONSUMER_TIMEOUT (30 * SECOND)

/* Messages that are held time out again and again, and a quorum queue then drops them. */
#define LONGEST_HOLD MINUTE

struct amqp {
    struct amqp_link link;
    struct broker_client client;
    struct event rung;
    GQueue records;
    struct timer hold;
    bool paused;
    callback *closed;
};

static struct amqp *amqp_of(struct broker_client *client)
{
    return (struct amqp *)((char *)client - offsetof(struct amqp, client));
}

static void take_note(struct amqp *amqp, struct note *note)
{
    if (note->kind == NOTE_RECORD) {
        g_queue_push_tail(&amqp->records, note->record);
    } else if (note->kind == NOTE_HEALTH) {
        /* The broker sends them again on the next connection. */
        g_queue_clear_full(&amqp->records, (GDestroyNotify)record_free);
        broker_note_health(&amqp->client, note->state, note->reason);
    } else {
        note->done(note->arg, note->result, note->reason);
        g_ptr_array_unref(note->headers);
    }
    g_free(note->routing_key);
    g_free(note->id);
    g_free(note->type);
    g_free(note->reason);
    g_free(note);
}

static void on_rung(evutil_socket_t bell, short events, void *arg)
{
    struct amqp *amqp = arg;
    struct note *note;
    eventfd_t rings;

    eventfd_read(bell, &rings);
    while ((note = g_async_queue_try_pop(amqp->link.to_loop.notes)))
        take_note(amqp, note);
    if (amqp->records.length == 0)
        return;
    if (!timer_running(&amqp->hold))
        timer_start(&amqp->hold, LONGEST_HOLD);
    amqp->client.changed(nullptr);
}

static void on_held_too_long(void *arg)
{
    struct amqp *amqp = arg;

    amqp->paused = amqp->records.length > 0;
    if (amqp->paused)
        mailbox_post(&amqp->link.to_thread, &(struct note){NOTE_PAUSE});
}

static struct mailbox mailbox_new(void)
{
    struct mailbox mailbox = {g_async_queue_new(), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

    if (mailbox.bell < 0)
        log_fatal(EX_OSERR, "cannot create an eventfd: %s", g_strerror(errno));
    return mailbox;
}

static void on_ended(void *amqp)
{
    ((struct amqp *)amqp)->closed(nullptr);
}

static struct broker_client *amqp_new(const struct broker_client *client, int64_t timeout)
{
    const struct endpoint_config *endpoint = client->endpoint;
    struct amqp *amqp = g_new0(struct amqp, 1);

    amqp->client = *client;
    amqp->link = (struct amqp_link){
        endpoint,
        config_fill_pattern(client->config, or_else(endpoint->exchange, ""), nullptr),
        endpoint->queue ? config_fill_pattern(client->config, endpoint->queue, nullptr) : nullptr,
        timeout,
        client->config->inbox.max_body,
        mailbox_new(),
        mailbox_new()};
    event_assign(&amqp->rung, loop_base(), amqp->link.to_loop.bell, EV_READ | EV_PERSIST, on_rung,
                 amqp);
    event_add(&amqp->rung, nullptr);
    timer_init(&amqp->hold, on_held_too_long, amqp);
    loop_offload(amqp_link_run, on_ended, amqp);
    return &amqp->client;
}

static struct broker_client *new_consumer(const struct broker_client *client)
{
    return amqp_new(client, CONSUMER_TIMEOUT);
}

static void publish(struct broker_client *client, const struct publication *publication,
                    publish_done *done, void *arg)
{
    g_autofree char *key = config_fill_pattern(
        client->config, or_else(client->endpoint->routing_key, "{taskType}"), publication->type);
    GPtrArray *headers;

    if (strlen(key) > LONGEST_SHORT_STRING || strlen(publication->type) > LONGEST_SHORT_STRING) {
        done(arg, PUBLISH_REFUSED, "its type or its routing key has more than 255 bytes");
        return;
    }
    headers = g_ptr_array_new_with_free_func(g_free);
    for (const struct http_header *header = publication->headers; header->name; header++) {
        if (header->value) {
            g_ptr_array_add(headers, g_strdup(header->name));
            g_ptr_array_add(headers, g_strdup(header->value));
        }
    }
    mailbox_post(&amqp_of(client)->link.to_thread,
                 &(struct note){NOTE_PUBLISH, g_steal_pointer(&key), g_strdup(publication->id),
                                g_strdup(publication->type), headers, publication->body, done,
                                arg});
}

static struct record *next(struct broker_client *client)
{
    struct amqp *amqp = amqp_of(client);

    if (amqp->paused) {
        amqp->paused = false;
        g_queue_clear_full(&amqp->records, (GDestroyNotify)record_free);
        mailbox_post(&amqp->link.to_thread, &(struct note){NOTE_RESUME});
    }
    if (amqp->records.length > 1)
        timer_start(&amqp->hold, LONGEST_HOLD);
    else
        timer_stop(&amqp->hold);
    return g_queue_pop_head(&amqp->records);
}

static void acknowledge(struct broker_client *client, const struct record *record)
{
    mailbox_post(
        &amqp_of(client)->link.to_thread,
        &(struct note){NOTE_ACKNOWLEDGE, .connection = record->partition, .tag = record->offset});
}

static void amqp_close(struct broker_client *client, callback *done)
{
    amqp_of(client)->closed = done;
    mailbox_post(&amqp_of(client)->link.to_thread, &(struct note){NOTE_CLOSE});
}

const struct broker amqp_broker = {amqp_link_check, amqp_new,  publish, new_consumer, next,
                                   acknowledge,     amqp_close};
