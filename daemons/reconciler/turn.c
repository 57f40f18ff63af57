#include "daemons/reconciler/turn.h"

#include "common/base/text.h"
#include "common/child/child.h"
#include "daemons/reconciler/pass.h"
#include "daemons/reconciler/reconciler.h"

#define LONGEST_REST SECOND
#define SHORTEST_REST 50
#define LONGEST_FAREWELL 500

static struct pg_session *session;
static struct timer rest, patience;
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
        if (json_flag(news, "awaited"))
            pass_hurry();
    } else if (reply->status == PG_FAILED) {
        pg_pool_distrust(reconciler.pool, reply->result);
    }
    timer_start(&rest, CLAMP(pause, SHORTEST_REST, LONGEST_REST));
    pg_pool_give(reconciler.pool, g_steal_pointer(&session));
}

static void leave(void *arg)
{
    child_finish();
}

static void on_given_up(void *arg, const struct pg_reply *reply)
{
    child_finish();
}

void turn_work(void)
{
    static struct pg_statement take = {"select lockstep.take_turn($1, nullif($2::bigint, 0), $3)"};
    static struct pg_statement give_up = {"select lockstep.give_up_turn($1)"};

    if (!session && child_draining() && pass_number() == 0) {
        child_finish();
        return;
    }
    if (session || (timer_running(&rest) && !child_draining()) ||
        pg_pool_idle(reconciler.pool) == 0)
        return;
    session = pg_pool_take(reconciler.pool);
    pg_begin_read_committed(session);
    if (child_draining())
        pg_execute(session, &give_up, 1, (const char *[]){NUMBER(pass_number())});
    else
        pg_query(session, &take, 3,
                 (const char *[]){NUMBER(reconciler.config->reconciler.interval),
                                  NUMBER(pass_number()), NUMBER(json_integer(news, "pass"))});
    pg_commit(session, PG_DEADLINE, child_draining() ? on_given_up : on_news, nullptr);
}

void turn_drain(void)
{
    timer_start(&patience, LONGEST_FAREWELL);
    reconciler_wake(nullptr);
}

void turn_soon(void *arg)
{
    timer_stop(&rest);
    reconciler_wake(nullptr);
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
    timer_init(&rest, reconciler_wake, nullptr);
    timer_init(&patience, leave, nullptr);
}
