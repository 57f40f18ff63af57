/*
 * A fixed number of sessions, each on a database that was found writable and migrated. The pool
 * replaces lost ones, with backoff, for as long as it takes.
 */
#pragma once

#include "common/pg/session.h"

/* For Lockstep's own short transactions. */
#define PG_DEADLINE (30 * SECOND)

struct pg_pool;

/* `changed` is called when a session becomes free, and when the pool's health changes. */
struct pg_pool *pg_pool_new(const struct config *config, const char *program, int64_t size,
                            callback *changed, void *arg);

/* `notified` is also called for each new session, which has missed what came before it. */
void pg_pool_on_notification(struct pg_pool *pool, callback *notified);

/*
 * Takes over options such as "-c name=value", which even RESET ALL then keeps. A pooler would
 * refuse them, so they are sent only after a connection has shown that there is none.
 */
void pg_pool_preset(struct pg_pool *pool, char *presets);

/* NULL when none is free. */
struct pg_session *pg_pool_take(struct pg_pool *pool);
void pg_pool_give(struct pg_pool *pool, struct pg_session *session);

/* The database refused one of Lockstep's own statements: close every session and start over. */
void pg_pool_distrust(struct pg_pool *pool, const PGresult *error);

/* Keeps only one idle session from now on, to make room for a successor's pool. */
void pg_pool_shrink(struct pg_pool *pool);

int64_t pg_pool_idle(const struct pg_pool *pool);
bool pg_pool_up(const struct pg_pool *pool);

/* Whether it has found the database away or unfit, as opposed to not knowing yet. */
bool pg_pool_down(const struct pg_pool *pool);

void pg_pool_describe(const struct pg_pool *pool, json_object *into);
