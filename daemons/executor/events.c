#include "daemons/executor/events.h"

#include "common/base/text.h"
#include "daemons/executor/dispatch.h"

/* For what other hosts store, and what operators retry. */
#define INTERVAL SECOND

#define MOST_HELD_BYTES (64 * MIB)

enum {
    COLUMN_KEY,
    COLUMN_POSITION,
    COLUMN_ID,
    COLUMN_BUSINESS_ID,
    COLUMN_ATTEMPTS,
    COLUMN_CORRELATION_ID,
    COLUMN_BODY
};

struct source {
    struct job_type *type;
    char *after; /* the key at which the last look stopped */
    bool due;    /* another round of the keys is needed, after the one under way */
    int64_t began, wasted, rest_until;
};

static GQueue sources;
static struct pg_session *session;
static struct timer timer;
static int64_t look_at;

void events_look(void)
{
    for (GList *link = sources.head; link; link = link->next)
        ((struct source *)link->data)->due = true;
    dispatch_soon();
}

void events_look_after(int64_t delay)
{
    if (delay == 0) {
        events_look();
        return;
    }
    if (timer_running(&timer) && look_at <= loop_now() + delay)
        return;
    look_at = loop_now() + delay;
    timer_start(&timer, delay);
}

static void on_timer(void *arg)
{
    events_look();
    events_look_after(INTERVAL);
}

static void take_event(struct job_type *type, const PGresult *rows, int row)
{
    gsize length;
    g_autofree guchar *bytes = g_base64_decode(pg_value(rows, row, COLUMN_BODY), &length);
    g_autofree char *text = g_strndup((char *)bytes, length);
    const char *body = text_without_mark(text);
    struct job job = {
        .ticket = pg_integer(rows, row, COLUMN_POSITION),
        .engine = "",
        .type = type->config->name,
        .id = pg_value(rows, row, COLUMN_ID),
        .instance_id = "",
        .business_key = pg_value(rows, row, COLUMN_KEY),
        .business_id = pg_value(rows, row, COLUMN_BUSINESS_ID),
        .correlation_id = pg_value(rows, row, COLUMN_CORRELATION_ID),
        .variables = body[strspn(body, " \t\r\n")] == '{' ? body : "{}",
        .retries = MAX(type->config->retries - pg_integer(rows, row, COLUMN_ATTEMPTS), 1),
    };

    dispatch_add(task_new(&job, type));
}

static void on_events(void *arg, const struct pg_reply *reply)
{
    struct source *source = arg;
    const PGresult *rows = reply->result;

    if (reply->status == PG_FAILED)
        pg_pool_distrust(executor.pool, reply->result);
    g_clear_pointer(&source->after, g_free);
    for (int row = 0; reply->status == PG_COMMITTED && row < PQntuples(rows); row++) {
        if (pg_value(rows, row, COLUMN_POSITION)) {
            take_event(source->type, rows, row);
        } else {
            source->after = g_strdup(pg_value(rows, row, COLUMN_KEY));
        }
    }
    /* Stepping over thousands of keys that are not due may take a fifth of the time. */
    if (source->after && PQntuples(rows) == 1)
        source->wasted += loop_now() - source->began;
    if (!source->after && source->wasted > 0) {
        source->rest_until = loop_now() + 4 * source->wasted;
        events_look_after(4 * source->wasted);
        source->wasted = 0;
    }
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

static void look(struct source *source, int64_t room)
{
    static struct pg_statement statement = {"select * from lockstep.due_events($1, $2, $3, $4)"};
    g_autofree char *held = tasks_tickets(USE_EVENT);

    source->due &= source->after != nullptr;
    source->began = loop_now();
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 4,
             (const char *[]){source->type->config->name, or_else(source->after, ""), NUMBER(room),
                              held});
    pg_commit(session, PG_DEADLINE, on_events, source);
}

bool events_start(void)
{
    for (unsigned left = sources.length; left > 0 && !session; left--) {
        struct source *source = g_queue_pop_head(&sources);
        int64_t limit = type_limit(source->type),
                room = limit - source->type->queue.length - source->type->running;

        g_queue_push_tail(&sources, source);
        if ((source->after || (source->due && loop_now() >= source->rest_until)) &&
            tasks_event_bytes() < MOST_HELD_BYTES && room > 0 &&
            (room >= limit / 2 || source->type->queue.length == 0)) {
            look(source, room);
            return true;
        }
    }
    return false;
}

void events_init(void)
{
    struct job_type *type;

    timer_init(&timer, on_timer, nullptr);
    ARRAY_EACH (type, executor.types) {
        if (type->config->use == USE_EVENT)
            g_queue_push_tail(
                &sources, g_memdup2(&(struct source){type, nullptr, true}, sizeof(struct source)));
    }
    if (sources.length > 0)
        events_look_after(INTERVAL);
}
