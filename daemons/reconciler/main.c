/* lockstep-reconciler: watches the engines for callers that wait, and records what it sees. */
#include "common/child/child.h"
#include "common/pg/pool.h"
#include "daemons/reconciler/watch.h"

#define INTERVAL 40

enum {
    COLUMN_TOKEN,
    COLUMN_ENGINE,
    COLUMN_INSTANCE,
    COLUMN_TASK,
    COLUMN_SINCE,
    COLUMN_MODE
};

static struct pg_pool *pool;
static struct pg_session *session;
static GPtrArray *watches;
static json_object *sightings;
static struct timer pump, rest;
static int64_t began;

static void pump_soon(void *arg)
{
    timer_soon(&pump);
}

static void on_sighting(json_object *sighting)
{
    json_object_array_add(sightings, sighting);
    pump_soon(NULL);
}

/* What is lost here is seen again at the next look. */
static void on_stored(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_FAILED)
        pg_pool_distrust(pool, reply->result);
    pg_pool_give(pool, g_steal_pointer(&session));
}

static void hand_out(struct watch *watch, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        const char *engine = pg_value(rows, row, COLUMN_ENGINE);

        if (same(engine, watch->engine->config->name) ||
            (watches->len == 1 && same(engine, DEFAULT_ENGINE)))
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
    timer_start(&rest, MAX(INTERVAL, loop_now() - began));
    on_stored(NULL, reply);
}

static void work(void *arg)
{
    static struct pg_statement store = {"select lockstep.store_sightings($1)"};
    static struct pg_statement list = {"select * from lockstep.open_waits()"};
    bool storing = json_length(sightings) > 0;

    if (pg_pool_idle(pool) == 0 || (!storing && timer_running(&rest)))
        return;
    session = pg_pool_take(pool);
    pg_begin_read_committed(session);
    if (storing) {
        pg_execute(session, &store, 1, (const char *[]){json_text(sightings)});
        json_object_array_del_idx(sightings, 0, json_length(sightings));
    } else {
        began = loop_now();
        pg_query(session, &list, 0, NULL);
    }
    pg_commit(session, PG_DEADLINE, storing ? on_stored : on_waits, NULL);
}

static void start(const struct config *config)
{
    const struct engine_config *engine;

    sightings = json_object_new_array();
    timer_init(&pump, work, NULL);
    timer_init(&rest, work, NULL);
    watches_init(on_sighting);
    watches = g_ptr_array_new();
    ARRAY_EACH (engine, config->engines)
        g_ptr_array_add(watches, watch_new(engine));
    pool = pg_pool_new(config, "lockstep-reconciler", 1, pump_soon, NULL);
}

static void describe(json_object *state, bool detailed)
{
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_RECONCILER, .start = start, .drain = child_finish, .describe = describe};

    return child_main(&role);
}
