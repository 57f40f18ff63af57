#include "daemons/reconciler/pass.h"

#include "common/base/log.h"
#include "common/child/metrics.h"
#include "common/engine/observations.h"
#include "daemons/reconciler/plan.h"
#include "daemons/reconciler/reconciler.h"

#define OVERTAKEN "LS409"

/* Past its first second of work, a pass that nobody waits for works one part in this many. */
#define SHARE 15
#define HEAD_START SECOND
#define LONGEST_REST (5 * SECOND)

static struct {
    json_object *facts;    /* what every task is told; NULL between passes */
    json_object *horizons; /* by engine */
    GQueue tasks;
    int64_t began, worked;
    bool hurried;

    struct task *task;
    json_object *state, *answer;
    bool busy;
    int64_t step_began;
    struct pg_session *session;
} pass;

static struct timer rest;
static callback *on_end;
static char *last_problem;

int64_t pass_number(void)
{
    return json_integer(pass.facts, "pass");
}

static void end_task(void)
{
    g_clear_pointer(&pass.task, task_free);
    g_clear_pointer(&pass.state, json_object_put);
    g_clear_pointer(&pass.answer, json_object_put);
}

static void end_pass(void)
{
    end_task();
    g_queue_clear_full(&pass.tasks, task_free);
    g_clear_pointer(&pass.facts, json_object_put);
    g_clear_pointer(&pass.horizons, json_object_put);
    on_end(nullptr);
}

static void report_pass(void)
{
    json_object *counts = json_member(pass.facts, "counts");
    const char *problem = json_string(pass.facts, "problem");

    if (problem && !same(problem, last_problem))
        log_event(LOG_WARNING, "pass_incomplete", "reason", problem);
    replace_text(&last_problem, problem);
    log_event(json_flag(pass.facts, "urgent") ? LOG_INFO : LOG_DEBUG, "pass_finished", "pass",
              NUMBER(pass_number()), "full", json_flag(pass.facts, "full") ? "yes" : "no",
              "instances", NUMBER(json_integer(counts, "instances")), "ms",
              NUMBER(loop_now() - pass.began));
}

static void end_step(void)
{
    int64_t took = loop_now() - pass.step_began;

    pass.busy = false;
    pass.worked += took;
    if (!pass.hurried && pass.worked > HEAD_START)
        timer_start(&rest, MIN(took * (SHARE - 1), LONGEST_REST));
    reconciler_wake(nullptr);
}

/* The detail may quote business data, so it goes only to the database. */
static void give_up_task(const char *reason, const char *detail)
{
    g_autofree char *problem = g_strdup_printf("%s: %s", pass.task->title, reason);
    g_autofree char *cut = detail ? text_cut(detail, 1000) : nullptr;

    if (!json_string(pass.facts, "problem")) {
        json_set_string(pass.facts, "problem", problem);
        json_set_string(pass.facts, "problem_detail", cut);
    }
    if (pass.task->engine)
        json_set_flag(json_member(pass.facts, "away"), pass.task->engine->config->name, true);
    end_task();
}

static void on_answer(void *arg, const struct engine_reply *reply)
{
    if (reply->verdict != VERDICT_OK) {
        give_up_task(or_else(reply->summary, "it gave no usable answer"), reply->detail);
    } else if (pass.task->step) {
        pass.answer = json_object_get(reply->body);
    } else {
        json_object_object_add(pass.horizons, pass.task->engine->config->name,
                               json_object_get(reply->body));
        end_task();
    }
    end_step();
}

static void ask_engine(const char *question, json_object *about)
{
    const struct observations *can = pass.task->engine->dialect->observations;
    const struct {
        const char *name;
        sighting_operation *ask;
    } questions[] = {{"horizon", can->horizon},          {"instances", can->instances},
                     {"running", can->running},          {"markers", can->markers},
                     {"started", can->started},          {"jobs", can->jobs},
                     {"correlations", can->correlations}};

    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        if (same(question, questions[i].name)) {
            questions[i].ask(pass.task->engine, json_object_get(about), on_answer, nullptr);
            return;
        }
    }
    on_answer(nullptr, &(struct engine_reply){VERDICT_REFUSED, "the schema is of a later release"});
}

static void count(const char *what, int64_t amount)
{
    json_object *counts = json_member(pass.facts, "counts");

    json_set_integer(counts, what, json_integer(counts, what) + amount);
}

static void take_note(json_object *state)
{
    json_object *finding, *listings = json_member(state, "listings");

    count("instances", json_integer(state, "instances"));
    JSON_EACH (finding, json_member(state, "opened")) {
        count("opened", 1);
        metrics_count(METRIC_MISMATCHES, json_string(finding, "kind"), nullptr, 1);
        log_event(LOG_WARNING, "finding_opened", "finding", NUMBER(json_integer(finding, "id")),
                  "kind", json_string(finding, "kind"), "severity",
                  json_string(finding, "severity"), "business_id",
                  json_string(finding, "businessId"));
    }
    JSON_EACH (finding, json_member(state, "resolved")) {
        count("resolved", 1);
        log_event(LOG_INFO, "finding_resolved", "finding", NUMBER(json_integer(finding, "id")),
                  "kind", json_string(finding, "kind"), "business_id",
                  json_string(finding, "businessId"));
    }
    if (!listings)
        return;
    json_object_object_add(pass.facts, "listed", json_object_get(listings));
    json_object_object_foreach (listings, process, unused)
        plan_listing(&pass.tasks, process);
}

static void take_state(json_object *state)
{
    const char *rule = json_string(pass.task->arguments, "rule");

    json_object_put(pass.state);
    pass.state = state;
    pass.task->runs_check = false;
    g_clear_pointer(&pass.answer, json_object_put);
    take_note(state);
    if (json_string(state, "problem")) {
        give_up_task(json_string(state, "problem"), nullptr);
    } else if (!state) {
        json_object_object_del(json_member(pass.facts, "unfinished"), or_else(rule, ""));
        end_task();
    }
}

static void on_step(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_COMMITTED) {
        take_state(json_from(pg_value(reply->result, 0, 0)));
    } else if (reply->status == PG_FAILED && !same(pg_sqlstate(reply->result), OVERTAKEN)) {
        g_autofree char *reason = g_strconcat("SQLSTATE ", pg_sqlstate(reply->result), nullptr);

        give_up_task(reason, PQresultErrorField(reply->result, PG_DIAG_MESSAGE_PRIMARY));
    } else {
        log_event(LOG_INFO, "pass_abandoned", "pass", NUMBER(pass_number()));
        end_pass();
    }
    pg_pool_give(reconciler.pool, g_steal_pointer(&pass.session));
    if (json_member(pass.state, "about"))
        ask_engine(json_string(pass.state, "question"), json_member(pass.state, "about"));
    else
        end_step();
}

static void add_members(json_object *into, json_object *from)
{
    json_object_object_foreach (from, key, value)
        json_object_object_add(into, key, json_object_get(value));
}

static void send_step(void)
{
    static struct pg_statement hold = {"select lockstep.hold_turn($1)"};
    static struct pg_statement read_only = {"set transaction read only"};
    static struct pg_statement clean = {"select lockstep.close_job(false)"};
    const struct task *task = pass.task;
    g_autoptr(json_object) told = json_object_new_object();

    add_members(told, pass.facts);
    add_members(told, task->arguments);
    if (task->engine)
        add_members(told, json_member(pass.horizons, task->engine->config->name));
    pass.session = pg_pool_take(reconciler.pool);
    pg_begin_read_committed(pass.session);
    pg_execute(pass.session, &hold, 1, (const char *[]){NUMBER(pass_number())});
    if (task->runs_check)
        pg_execute(pass.session, &read_only, 0, nullptr);
    pg_query(pass.session, task->runs_check ? &check_statement : task->step, 3,
             (const char *[]){json_text(told), pass.state ? json_text(pass.state) : nullptr,
                              pass.answer ? json_text(pass.answer) : nullptr});
    if (task->runs_check)
        pg_execute(pass.session, &clean, 0, nullptr);
    pg_commit(pass.session, PG_DEADLINE, on_step, nullptr);
}

static bool can_run(const struct task *task)
{
    json_object *away = json_member(pass.facts, "away");

    if (task->engine)
        return !json_flag(away, task->engine->config->name);
    return !task->needs_all_engines || json_object_object_length(away) == 0;
}

void pass_work(void)
{
    if (!pass.facts || pass.busy || timer_running(&rest) || pg_pool_idle(reconciler.pool) == 0)
        return;
    while (!pass.task && (pass.task = g_queue_pop_head(&pass.tasks)) && !can_run(pass.task))
        end_task();
    if (!pass.task) {
        report_pass();
        end_pass();
        return;
    }
    pass.busy = true;
    pass.step_began = loop_now();
    if (pass.task->step)
        send_step();
    else
        ask_engine("horizon", nullptr);
}

void pass_hurry(void)
{
    pass.hurried = true;
    timer_stop(&rest);
}

void pass_begin(json_object *turn)
{
    pass.facts = json_from("{\"away\": {}, \"listed\": {}, \"counts\": {}}");
    pass.horizons = json_object_new_object();
    pass.began = loop_now();
    pass.worked = 0;
    pass.hurried = false;
    add_members(pass.facts, turn);
    plan_pass(&pass.tasks, pass.facts);
}

void pass_init(callback *ended)
{
    const struct check_config *check;

    on_end = ended;
    timer_init(&rest, reconciler_wake, nullptr);
    for (const char *const *kind = finding_kinds; *kind; kind++)
        metrics_count(METRIC_MISMATCHES, *kind, nullptr, 0);
    ARRAY_EACH (check, reconciler.config->checks)
        metrics_count(METRIC_MISMATCHES, check->name, nullptr, 0);
}
