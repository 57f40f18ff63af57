/* One interface to Kafka and to AMQP. Everything is called, and calls back, on the loop. */
#pragma once

#include "common/base/loop.h"
#include "common/child/health.h"
#include "common/config/config.h"
#include "common/http/client.h"

struct publication {
    const char *id, *type, *key;
    const struct http_header *headers;
    const char *body; /* must last until it is done */
};

enum publish_result {
    PUBLISH_ACKNOWLEDGED,
    PUBLISH_AWAY,    /* it may have arrived all the same */
    PUBLISH_FAILED,  /* for a reason of its own that may pass */
    PUBLISH_REFUSED, /* for good */
};

typedef void publish_done(void *arg, enum publish_result result, const char *reason);

/* What a consumer was given. */
struct record {
    char *id, *key;      /* may be NULL */
    GHashTable *headers; /* by their names in lower case */
    GString *body;       /* NULL for a tombstone */
    size_t length;       /* of the whole, of which that may be only the beginning */

    /* Where it came from, for the acknowledgement. */
    char *topic;
    int64_t partition, offset;
};

/* What a publisher and a consumer have in common. */
struct broker_client {
    const struct config *config;
    const struct endpoint_config *endpoint;
    struct health health;
    callback *changed; /* its health has, or a consumer has records */
};

struct broker {
    bool (*check)(const struct endpoint_config *endpoint, GError **error);

    struct broker_client *(*new_publisher)(const struct broker_client *client, int64_t timeout);
    /* `done` may be called at once. */
    void (*publish)(struct broker_client *client, const struct publication *publication,
                    publish_done *done, void *arg);

    struct broker_client *(*new_consumer)(const struct broker_client *client);

    /* NULL when there is none. A consumer that is not asked holds a bounded number. */
    struct record *(*next)(struct broker_client *client);

    /* In the order in which they came. */
    void (*acknowledge)(struct broker_client *client, const struct record *record);

    /* Passes on the last acknowledgements, leaves, and then calls done(NULL). */
    void (*close)(struct broker_client *client, callback *done);
};

/* NULL for HTTP, and if this build lacks the library. */
const struct broker *broker_for(const struct endpoint_config *endpoint);

/* Closes each of the clients, once however often it is called, and then calls done(NULL). */
void brokers_close(const GPtrArray *clients, callback *done);

bool topic_is_valid(const char *name);

/* Sets the health, and tells the owner if the state is new. */
void broker_note_health(struct broker_client *client, enum health_state state, const char *detail);

struct record *record_new(const void *key, size_t key_length, const void *body, size_t length,
                          int64_t most);
void record_add_header(struct record *record, const char *name, size_t name_length,
                       const void *value, size_t length);
void record_free(struct record *record);

extern const struct broker kafka_broker, amqp_broker;
