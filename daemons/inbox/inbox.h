/* The inbox's routes, and what they share. */
#pragma once

#include "common/broker/broker.h"
#include "common/ipc/messages.h"
#include "common/pg/pool.h"
#include "daemons/inbox/server.h"

#define DEEPEST_BODY 64
#define LONGEST_ID 255

extern struct inbox {
    const struct config *config;
    struct pg_pool *pool; /* two connections, for storing events and following waits */
} inbox;

/* How something came: as a request, or as a broker's record. */
struct envelope {
    struct evhttp_request *request;
    struct record *record;
    struct broker_client *consumer;
};

/* Has whatever waits for a connection try again. */
void inbox_soon(void *arg);

/* An event for store_add. NULL if a request's body is nested too deep. */
json_object *events_read(const struct envelope *envelope, const struct source_config *source);

/* POST /events/SOURCE */
void events_receive(struct evhttp_request *request, const char *name);

/* POST /commands/NAME */
void commands_receive(struct evhttp_request *request, const char *name);
void commands_take_outcome(const struct outcome *outcome);
void commands_executor_left(void);
void commands_init(void);

/* GET /waits/TOKEN. For a command, `wait_for` is how long its caller waits unless it says. */
void waits_receive(struct evhttp_request *request, const char *token);
void waits_join(struct evhttp_request *request, const char *token, int64_t wait_for);
bool waits_have_room(void);
void waits_init(void);
void waits_pump(void);
void waits_release_all(void);
int64_t waits_count(void);
