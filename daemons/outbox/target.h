/* Where events go: an engine or a destination. Each has its own health and its own pace. */
#pragma once

#include "common/broker/broker.h"
#include "common/child/gate.h"
#include "common/child/metrics.h"
#include "common/engine/engine.h"

struct target {
    char *name; /* as in the queue: engine:NAME or destination:NAME */

    /* With neither, the config does not know it, and its events die. */
    struct engine *engine;
    const struct destination_config *destination;

    struct broker_client *broker; /* for Kafka and AMQP */

    /* An HTTP destination's; an engine has its own. */
    struct http_client *http;
    struct gate gate;

    int64_t parked; /* messages, as of the last survey */
    int64_t in_flight, bytes_in_flight;
    int64_t window; /* 1 after a setback, and one more with each success */

    /* round.c */
    double since;
    int64_t sweep_at;
    bool worth_asking; /* for one that the config does not know */
};

extern struct outbox {
    const struct config *config;
    struct pg_pool *pool;
    GPtrArray *targets, *brokers;
    int64_t in_flight;
} outbox;

void targets_create(callback *ready);

/* Finds it, or adds it as one that the config does not know. */
struct target *target_named(const char *name);

bool target_is_known(const struct target *target);

/* NULL if the config has no engine of this name. */
struct engine *targets_engine(const char *name);

/* How many more events it can take now. */
int64_t target_room(const struct target *target);

/* After this long, an event that it was given is taken to be with a daemon that died. */
int64_t target_lease(const struct target *target);

void target_note_success(struct target *target);
void target_note_setback(struct target *target);

/* Adds one to a counter with this target's label. */
void target_count(const struct target *target, enum metric metric, const char *second_label);
