#include "common/pg/pool.h"

#include "common/base/backoff.h"
#include "common/base/log.h"

#define FIRST_RETRY 50
#define LONGEST_RETRY (2 * SECOND)

/* After this long without a failure, backoff starts from the beginning. */
#define CALM (10 * SECOND)

struct pg_pool {
    const struct config *config;
    const char *program;
    int64_t size;
    callback *changed;
    void *arg;

    GPtrArray *sessions; /* idle or taken */
    GQueue idle;
    struct health health;
    callback *notified;
    char *presets;
    char *options; /* the user's and the presets, for the next connection; or NULL */

    /* One connection is opened at a time, so a server that is away is not flooded. */
    bool opening;
    PGconn *connection;
    GError *error;
    struct pg_session *newcomer;
    struct timer retry;
    int64_t failures, failed_at;
};

static void grow(void *arg);

static void close_session(struct pg_pool *pool, struct pg_session *session)
{
    g_queue_remove(&pool->idle, session);
    g_ptr_array_remove(pool->sessions, session);
    pg_session_free(session);
}

static void back_off(struct pg_pool *pool)
{
    pool->failures = loop_now() - pool->failed_at > CALM ? 1 : pool->failures + 1;
    pool->failed_at = loop_now();
    timer_start(&pool->retry, backoff_delay(FIRST_RETRY, LONGEST_RETRY, pool->failures));
}

static void retire_all(struct pg_pool *pool, const char *reason)
{
    struct pg_session *session;

    while ((session = g_queue_peek_head(&pool->idle)))
        close_session(pool, session);
    ARRAY_EACH (session, pool->sessions)
        pg_session_retire(session, reason);
}

static void go_down(struct pg_pool *pool, enum health_state state, const char *reason)
{
    health_set(&pool->health, state, reason);
    retire_all(pool, reason);
    back_off(pool);
    pool->changed(pool->arg);
}

/* While other sessions work, the database is only short of connections. */
static void not_opened(struct pg_pool *pool, const char *reason)
{
    g_clear_pointer(&pool->options, g_free);
    if (!pg_pool_up(pool) || pool->sessions->len == 0) {
        go_down(pool, HEALTH_AWAY, reason);
        return;
    }
    back_off(pool);
    if (pool->failures == 1)
        log_event(LOG_WARNING, "pool_short", "open", NUMBER(pool->sessions->len), "reason", reason);
}

static void drop_session(void *arg, struct pg_session *session)
{
    struct pg_pool *pool = arg;

    log_event(LOG_DEBUG, "connection_closed", "reason", pg_session_problem(session));
    close_session(pool, session);
    grow(pool);
}

static void on_greeting(void *arg, const struct pg_reply *reply)
{
    struct pg_pool *pool = arg;
    struct pg_session *session = g_steal_pointer(&pool->newcomer);
    g_autoptr(GError) error = nullptr;
    enum health_state state;

    pool->opening = false;
    if (reply->status == PG_LOST) {
        not_opened(pool, pg_session_problem(session));
        pg_session_free(session);
        return;
    }
    state = pg_judge_greeting(reply->result, pool->config, &error);
    if (state != HEALTH_UP) {
        pg_session_free(session);
        go_down(pool, state, error->message);
        return;
    }
    pg_session_greeted(session, reply->result, pool->options != nullptr);
    if (!pg_session_is_direct(session))
        g_clear_pointer(&pool->options, g_free);
    else if (pool->presets && !pool->options)
        pool->options = g_strjoin(" ", pg_session_options(session), pool->presets, nullptr);
    pg_session_on_notification(session, pool->notified);
    g_ptr_array_add(pool->sessions, session);
    health_set(&pool->health, HEALTH_UP, nullptr);
    if (pool->notified)
        pool->notified(nullptr);
    pg_pool_give(pool, session);
    grow(pool);
}

static void connect_blocking(void *arg)
{
    struct pg_pool *pool = arg;

    pool->connection =
        pg_connect_with(&pool->config->database, pool->program, pool->options, &pool->error);
}

static void on_connected(void *arg)
{
    static struct pg_statement greeting = {PG_GREETING};
    struct pg_pool *pool = arg;
    g_autoptr(GError) error = g_steal_pointer(&pool->error);

    if (error) {
        pool->opening = false;
        not_opened(pool, error->message);
        return;
    }
    pool->newcomer = pg_session_new(g_steal_pointer(&pool->connection), drop_session, pool);
    pg_query(pool->newcomer, &greeting, 0, nullptr);
    pg_commit(pool->newcomer, pool->config->database.connect_timeout, on_greeting, pool);
}

static void grow(void *arg)
{
    struct pg_pool *pool = arg;

    if (pool->opening || timer_running(&pool->retry) || pool->sessions->len >= pool->size)
        return;
    pool->opening = true;
    loop_offload(connect_blocking, on_connected, pool);
}

struct pg_pool *pg_pool_new(const struct config *config, const char *program, int64_t size,
                            callback *changed, void *arg)
{
    struct pg_pool *pool = g_new(struct pg_pool, 1);

    *pool = (struct pg_pool){
        config, program, size, changed, arg, g_ptr_array_new(), .health = {.kind = "database"}};
    timer_init(&pool->retry, grow, pool);
    grow(pool);
    return pool;
}

void pg_pool_on_notification(struct pg_pool *pool, callback *notified)
{
    pool->notified = notified;
}

void pg_pool_preset(struct pg_pool *pool, char *presets)
{
    pool->presets = presets;
}

struct pg_session *pg_pool_take(struct pg_pool *pool)
{
    /* The one used last: its backend is the likeliest to be in the processor's cache. */
    return g_queue_pop_head(&pool->idle);
}

void pg_pool_give(struct pg_pool *pool, struct pg_session *session)
{
    /* The others may be as dead as this one, and work that is run again must not find out. */
    if (pg_session_stalled(session))
        go_down(pool, HEALTH_AWAY, pg_session_problem(session));
    else if (pg_session_broken(session))
        retire_all(pool, "another connection was lost");
    if (pg_session_problem(session) || pg_pool_idle(pool) >= pool->size)
        drop_session(pool, session);
    else
        g_queue_push_head(&pool->idle, session);
    pool->changed(pool->arg);
}

void pg_pool_distrust(struct pg_pool *pool, const PGresult *error)
{
    g_autofree char *reason = g_strdup_printf(
        "the database refuses Lockstep's own writes with SQLSTATE %s", pg_sqlstate(error));

    if (pg_pool_up(pool))
        go_down(pool, HEALTH_AWAY, reason);
}

void pg_pool_shrink(struct pg_pool *pool)
{
    pool->size = 1;
    while (pg_pool_idle(pool) > 1)
        close_session(pool, g_queue_peek_tail(&pool->idle));
}

int64_t pg_pool_idle(const struct pg_pool *pool)
{
    return pool->idle.length;
}

bool pg_pool_up(const struct pg_pool *pool)
{
    return pool->health.state == HEALTH_UP;
}

bool pg_pool_down(const struct pg_pool *pool)
{
    return !pg_pool_up(pool) && pool->health.state != HEALTH_CONNECTING;
}

void pg_pool_describe(const struct pg_pool *pool, json_object *into)
{
    health_describe(&pool->health, into);
    json_set_integer(into, "connections", pool->sessions->len);
}
