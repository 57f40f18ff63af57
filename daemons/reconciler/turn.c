#include "daemons/reconciler/turn.h"

#include "common/base/text.h"
#include "daemons/reconciler/pass.h"
#include "daemons/reconciler/reconciler.h"

#define LONGEST_REST SECOND
#define SHORTEST_REST 50

static struct pg_session *session;
static struct timer rest;
static json_object *news;
static int64_t heard_at;

static void on_news(void *arg, const struct pg_reply *reply)
{
    int64_t pause = LONGEST_REST;

    if (reply->status == PG_COMMITTED) {
        json_object_put(news);
        news = json_from(pg_value(reply->result, 0, 0));
        heard_at = loop_now();
        pause = json_integer(news, "due_in");
        if (pause < 0) /* a pass runs */
            pause = reconciler.config->reconciler.interval;
        if (json_member(news, "begun"))
            pass_begin(json_member(news, "begun"));
    } else if (reply->status == PG_FAILED) {
        pg_pool_distrust(reconciler.pool, reply->result);
    }
    timer_start(&rest, CLAMP(pause, SHORTEST_REST, LONGEST_REST));
    pg_pool_give(reconciler.pool, g_steal_pointer(&session));
}

void turn_work(void)
{
    static struct pg_statement statement = {
        "select lockstep.take_turn($1, nullif($2::bigint, 0), $3)"};

    if (session || timer_running(&rest) || pg_pool_idle(reconciler.pool) == 0)
        return;
    session = pg_pool_take(reconciler.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 3,
             (const char *[]){NUMBER(reconciler.config->reconciler.interval), NUMBER(pass_number()),
                              NUMBER(json_integer(news, "pass"))});
    pg_commit(session, PG_DEADLINE, on_news, NULL);
}

void turn_soon(void *arg)
{
    timer_stop(&rest);
    reconciler_wake(NULL);
}

void turn_describe(json_object *into)
{
    if (!news)
        return;
    json_set_string(into, "state", json_string(news, "problem") ? "waiting" : "up");
    json_set_string(into, "detail", json_string(news, "problem"));
    json_set_integer(into, "pass_age_ms", json_integer(news, "age") + loop_now() - heard_at);
    json_object_object_add(into, "findings", json_object_get(json_member(news, "findings")));
}

void turn_init(void)
{
    timer_init(&rest, reconciler_wake, NULL);
}
