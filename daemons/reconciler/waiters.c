#include "daemons/reconciler/waiters.h"

#include "daemons/reconciler/reconciler.h"
#include "daemons/reconciler/watch.h"

#define INTERVAL 40

/* Once nobody has waited for a while, so that an idle host costs next to nothing. */
#define QUIET_INTERVAL 100
#define QUIET_AFTER MINUTE

enum {
    COLUMN_TOKEN,
    COLUMN_ENGINE,
    COLUMN_INSTANCE,
    COLUMN_TASK,
    COLUMN_SINCE,
    COLUMN_MODE
};

static struct pg_session *session;
static GPtrArray *watches;
static json_object *sightings;
static struct timer rest;
static int64_t began, quiet_at;

static void on_sighting(json_object *sighting)
{
    json_object_array_add(sightings, sighting);
    reconciler_wake(nullptr);
}

/* What is lost here is seen again at the next look. */
static void on_stored(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_FAILED)
        pg_pool_distrust(reconciler.pool, reply->result);
    pg_pool_give(reconciler.pool, g_steal_pointer(&session));
}

static void hand_out(struct watch *watch, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        if (reconciler_engine(pg_value(rows, row, COLUMN_ENGINE)) == watch->engine)
            watch_add(watch, (struct waiter){pg_value(rows, row, COLUMN_TOKEN),
                                             pg_value(rows, row, COLUMN_INSTANCE),
                                             pg_value(rows, row, COLUMN_TASK),
                                             pg_integer(rows, row, COLUMN_SINCE),
                                             pg_value(rows, row, COLUMN_MODE)});
    }
    watch_start(watch);
}

static void on_waits(void *arg, const struct pg_reply *reply)
{
    struct watch *watch;

    ARRAY_EACH (watch, watches) {
        if (reply->status == PG_COMMITTED && watch_is_free(watch))
            hand_out(watch, reply->result);
    }
    if (reply->status == PG_COMMITTED && PQntuples(reply->result) > 0)
        quiet_at = began + QUIET_AFTER;
    timer_start(&rest, MAX(began < quiet_at ? INTERVAL : QUIET_INTERVAL, loop_now() - began));
    on_stored(nullptr, reply);
}

void waiters_work(void)
{
    static struct pg_statement store = {"select lockstep.store_sightings($1)"};
    static struct pg_statement list = {"select * from lockstep.open_waits()"};
    bool storing = json_length(sightings) > 0;

    if (!watches || session || pg_pool_idle(reconciler.pool) == 0 ||
        (!storing && timer_running(&rest)))
        return;
    session = pg_pool_take(reconciler.pool);
    pg_begin_read_committed(session);
    if (storing) {
        pg_execute(session, &store, 1, (const char *[]){json_text(sightings)});
        json_object_array_del_idx(sightings, 0, json_length(sightings));
    } else {
        began = loop_now();
        pg_query(session, &list, 0, nullptr);
    }
    pg_commit(session, PG_DEADLINE, storing ? on_stored : on_waits, nullptr);
}

static bool any_command_waits(void)
{
    const struct command_config *command;

    ARRAY_EACH (command, reconciler.config->commands) {
        if (command->wait)
            return true;
    }
    return false;
}

void waiters_init(void)
{
    struct engine *engine;

    if (!any_command_waits())
        return;
    sightings = json_object_new_array();
    timer_init(&rest, reconciler_wake, nullptr);
    watches_init(on_sighting);
    watches = g_ptr_array_new();
    ARRAY_EACH (engine, reconciler.engines)
        g_ptr_array_add(watches, watch_new(engine));
}
