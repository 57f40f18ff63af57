/*
 * A connection to an AMQP broker, kept up by a thread because rabbitmq-c blocks. The thread and
 * the loop share nothing but two queues of notes.
 */
#pragma once

#include "common/broker/broker.h"

struct note {
    enum {
        NOTE_PUBLISH, /* to the thread; it comes back with its result */
        NOTE_ACKNOWLEDGE,
        NOTE_PAUSE, /* hang up until NOTE_RESUME */
        NOTE_RESUME,
        NOTE_CLOSE,
        NOTE_HEALTH, /* to the loop */
        NOTE_RECORD,
    } kind;

    char *routing_key, *id, *type;
    GPtrArray *headers; /* names and values in turn */
    const char *body;
    publish_done *done;
    void *arg;
    enum publish_result result;
    int64_t sent_at;

    int64_t connection, tag;
    enum health_state state;
    char *reason;
    struct record *record;
};

struct mailbox {
    GAsyncQueue *notes;
    int bell; /* an eventfd */
};

struct amqp_link {
    const struct endpoint_config *endpoint;
    char *exchange, *queue; /* a publisher has no queue */
    int64_t timeout, largest_body;
    struct mailbox to_thread, to_loop;
};

/* Sends a copy of the note, which takes over what it points to. */
void mailbox_post(struct mailbox *mailbox, const struct note *note);

bool amqp_link_check(const struct endpoint_config *endpoint, GError **error);

/* The thread. It ends with NOTE_CLOSE. */
void amqp_link_run(void *link);
