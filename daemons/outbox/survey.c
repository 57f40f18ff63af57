#include "daemons/outbox/survey.h"

#include "common/child/child.h"
#include "common/pg/pool.h"
#include "daemons/outbox/round.h"
#include "daemons/outbox/target.h"

#define INTERVAL SECOND

/* With a long queue, looks take at most one part in this many of the time. */
#define SHARE 50
#define LONGEST_REST (5 * SECOND)

static struct pg_session *session;
static struct timer rest;
static int64_t began, pending, oldest;
static char *counted_to;

static void take_findings(json_object *findings)
{
    struct target *target;
    json_object *row;

    replace_text(&counted_to, json_string(findings, "counted_to"));
    JSON_EACH (row, json_member(findings, "transitions"))
        metrics_count(METRIC_TRANSITIONS, json_string(row, "entity"), json_string(row, "to_status"),
                      (double)json_integer(row, "count"));
    pending = oldest = 0;
    ARRAY_EACH (target, outbox.targets)
        target->parked = 0;
    JSON_EACH (row, json_member(findings, "targets")) {
        target = target_named(json_string(row, "target"));
        target->parked = json_integer(row, "parked");
        pending += json_integer(row, "count");
        oldest = MAX(oldest, json_integer(row, "oldest"));
        target->worth_asking = true;
        if (!target_is_known(target))
            round_soon(nullptr);
    }
}

static void on_surveyed(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_COMMITTED) {
        g_autoptr(json_object) findings = json_from(pg_value(reply->result, 0, 0));

        take_findings(findings);
    }
    timer_start(&rest, CLAMP((loop_now() - began) * SHARE, INTERVAL, LONGEST_REST));
    pg_pool_give(outbox.pool, g_steal_pointer(&session));
}

bool survey_start(void)
{
    static struct pg_statement statement = {"select lockstep.outbox_survey($1)"};

    if (timer_running(&rest) || child_draining())
        return false;
    began = loop_now();
    session = pg_pool_take(outbox.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 1, (const char *[]){counted_to});
    pg_commit(session, PG_DEADLINE, on_surveyed, nullptr);
    return true;
}

void survey_describe(json_object *into)
{
    /* The supervisor adds up its children's numbers, and a successor reports the same queue. */
    if (child_draining())
        return;
    json_set_integer(into, "pending", pending);
    json_set_integer(into, "oldest_ms", oldest);
}

void survey_init(void)
{
    timer_init(&rest, round_resume, nullptr);
}
