#include "daemons/outbox/round.h"

#include "common/base/text.h"
#include "common/child/child.h"
#include "common/pg/pool.h"
#include "daemons/outbox/delivery.h"
#include "daemons/outbox/survey.h"

/* While it cannot count on being notified, it looks this often, more slowly the longer it is idle.
 */
#define FIRST_LOOK 1
#define LONGEST_LOOK 100

/* Scans from the very start of a queue may take one part in this many of the time. */
#define SWEEP_SHARE 20

/* Half of a broker's window, so that one half is sent while the other is claimed. */
#define LARGEST_CLAIM 2000

static struct pg_session *session;
static json_object *results, *storing;

/* As the texts of arrays, which are empty strings while there are none. */
static struct delivered {
    GString *addresses, *positions;
} delivered, finishing;
static struct timer pump, alarm_clock;
static bool due, was_busy, asked_to_doze;
static int64_t idle_look = FIRST_LOOK;

void round_soon(void *arg)
{
    due = true;
    timer_soon(&pump);
}

void round_resume(void *arg)
{
    timer_soon(&pump);
}

void round_add_result(json_object *result)
{
    json_object_array_add(results, result);
    round_soon(nullptr);
}

void round_add_delivered(const char *address, const char *position)
{
    pg_array_append(delivered.addresses, address);
    pg_array_append(delivered.positions, position);
    round_soon(nullptr);
}

static bool has_results(void)
{
    return json_length(results) + delivered.addresses->len + finishing.addresses->len > 0;
}

/* Storing a result twice does no harm. */
static void keep_results(bool without_details)
{
    json_object *result;

    JSON_EACH (result, storing) {
        if (without_details)
            json_object_object_del(result, "detail");
        round_add_result(json_object_get(result));
    }
    round_soon(nullptr);
}

/* Returns in how long the target should be asked again. */
static int64_t note_target(struct target *target, json_object *facts)
{
    int64_t wait = json_member(facts, "wait") ? json_integer(facts, "wait") : INT64_MAX;

    target->since = json_object_get_double(json_member(facts, "since"));
    target->worth_asking = json_flag(facts, "busy");
    if (!json_flag(facts, "swept"))
        return MIN(wait, target->sweep_at - loop_now());
    target->sweep_at = loop_now() + json_integer(facts, "scan_us") * SWEEP_SHARE / 1000;
    return wait;
}

static void take_claims(const PGresult *rows)
{
    int64_t wait = outbox.config->outbox.interval;
    bool dozing = asked_to_doze, claimed = false;

    was_busy = false;
    for (int row = 0; row < PQntuples(rows); row++) {
        struct target *target = target_named(pg_value(rows, row, CLAIM_TARGET));
        g_autoptr(json_object) facts = nullptr;

        if (pg_value(rows, row, CLAIM_PAYLOAD)) {
            claimed = true;
            delivery_begin(target, rows, row);
            continue;
        }
        facts = json_from(pg_value(rows, row, CLAIM_FACTS));
        if (json_flag(facts, "expired")) {
            delivery_note_expired(target, facts);
            continue;
        }
        was_busy |= json_flag(facts, "busy");
        dozing &= json_flag(facts, "dozing");
        wait = MIN(wait, note_target(target, facts));
    }
    idle_look = was_busy ? FIRST_LOOK : MIN(2 * idle_look, LONGEST_LOOK);
    if (was_busy && (!claimed || PQntuples(rows) > LARGEST_CLAIM))
        round_soon(nullptr);
    timer_start(&alarm_clock, MAX(dozing ? wait : MIN(wait, idle_look), FIRST_LOOK));
}

static void on_round(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_FAILED)
        pg_pool_distrust(outbox.pool, reply->result);
    if (reply->status == PG_COMMITTED) {
        g_string_truncate(finishing.addresses, 0);
        g_string_truncate(finishing.positions, 0);
        take_claims(reply->result);
    } else { /* an engine's words may be what the database's encoding cannot hold */
        keep_results(g_str_has_prefix(pg_sqlstate(reply->result), "22"));
    }
    g_clear_pointer(&storing, json_object_put);
    pg_pool_give(outbox.pool, g_steal_pointer(&session));
}

static void add_want(json_object *wants, const struct target *target, int64_t room)
{
    json_object *want = json_append_object(wants);

    json_set_string(want, "target", target->name);
    json_set_string(want, "engine", target->engine ? target->engine->config->name : nullptr);
    json_set_integer(want, "room", MIN(room, LARGEST_CLAIM));
    json_set_integer(want, "ahead", outbox.config->outbox.interval);
    json_set_integer(want, "lease", target_lease(target));
    if (loop_now() < target->sweep_at)
        json_object_object_add(want, "since", json_object_new_double(target->since));
}

/* Returns whether every target has room: only then is a notification of any use. */
static bool list_wants(json_object *wants)
{
    const struct target *target;
    bool all = true;

    if (child_draining())
        return false;
    ARRAY_EACH (target, outbox.targets) {
        int64_t room = target_room(target);

        all &= room > 0;
        if (room > 0 && (target_is_known(target) || target->worth_asking))
            add_want(wants, target, room);
    }
    return all;
}

static void start_round(void)
{
    static struct pg_statement doze = {"select lockstep.outbox_doze($1)"};
    static struct pg_statement round = {"select * from lockstep.outbox_round($1, $2, $3, $4)"};
    g_autoptr(json_object) wants = json_object_new_array();
    bool all_have_room = list_wants(wants), was_asked = asked_to_doze;

    due = false;
    if (json_length(wants) == 0 && !has_results() && !was_asked)
        return;
    session = pg_pool_take(outbox.pool);
    /* Those of a round that failed go first, and the rest wait for the next. */
    if (finishing.addresses->len == 0) {
        struct delivered empty = finishing;

        finishing = delivered;
        delivered = empty;
    }
    due = delivered.addresses->len > 0;
    storing = results;
    results = json_object_new_array();
    /* Behind a pooler, the lock and the LISTEN would stay with a connection that is not ours. */
    asked_to_doze = outbox.config->outbox.notify && all_have_room && json_length(wants) > 0 &&
                    !was_busy && pg_session_is_direct(session);
    pg_begin_read_committed(session);
    if (asked_to_doze || was_asked)
        pg_execute(session, &doze, 1, (const char *[]){asked_to_doze ? "t" : "f"});
    pg_query(session, &round, 4,
             (const char *[]){
                 json_text(storing), finishing.addresses->len ? finishing.addresses->str : nullptr,
                 finishing.positions->len ? finishing.positions->str : nullptr, json_text(wants)});
    pg_commit(session, PG_DEADLINE, on_round, nullptr);
}

static void finish(void *arg)
{
    child_finish();
}

static void round_pump(void *arg)
{
    bool stored = !session && !has_results();

    if (pg_pool_idle(outbox.pool) > 0 && !survey_start() && due)
        start_round();
    if (child_draining() && outbox.in_flight == 0 && (stored || pg_pool_down(outbox.pool)))
        brokers_close(outbox.brokers, finish);
}

void round_init(void)
{
    delivered = (struct delivered){g_string_new(nullptr), g_string_new(nullptr)};
    finishing = (struct delivered){g_string_new(nullptr), g_string_new(nullptr)};
    results = json_object_new_array();
    timer_init(&pump, round_pump, nullptr);
    timer_init(&alarm_clock, round_soon, nullptr);
}
