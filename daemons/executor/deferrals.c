#include "daemons/executor/deferrals.h"

#include "common/base/log.h"
#include "common/child/child.h"
#include "common/handler/contract.h"
#include "common/handler/fault.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/run.h"
#include "daemons/executor/settle.h"

/* Looks become rarer while nothing happens, and rarest while nothing is out. */
#define FIRST_LOOK 5
#define LONGEST_LOOK 250
#define IDLE_LOOK SECOND

#define MOST_RESUMING 256

enum {
    ATTENDED_ANSWER = SETTLED_COLUMNS,
    ATTENDED_WAIT
};
enum {
    COLUMN_HANDLER,
    COLUMN_JOB,
    COLUMN_AMOUNT
};

/* What is kept of a job while it is out. */
#define KEPT(field) {#field, offsetof(struct job, field)}
static const struct {
    const char *name;
    size_t offset;
} kept[] = {KEPT(engine),         KEPT(cluster),        KEPT(type),        KEPT(id),
            KEPT(instance_id),    KEPT(root_id),        KEPT(process),     KEPT(definition),
            KEPT(element),        KEPT(business_key),   KEPT(business_id), KEPT(tenant),
            KEPT(listener),       KEPT(listener_event), KEPT(headers),     KEPT(variables),
            KEPT(correlation_id), KEPT(worker)};

static struct pg_session *session;
static struct timer rest;
static int64_t interval = FIRST_LOOK, began, resuming;
static bool any_out, hurried;
static json_object *unresumed;
static char *holder;

static const char **kept_field(const struct job *job, size_t index)
{
    return (const char **)((char *)job + kept[index].offset);
}

static void note_deferred(struct task *task, int64_t wait)
{
    struct job_type *type = task->type;

    log_event(LOG_INFO, "job_deferred", JOB_FIELDS(task->job), "wait_ms", NUMBER(wait));
    type->out++;
    type->newly_out++;
    type_tell_credit(type);
    any_out = true;
    deferrals_hurry();
    /* The lock outlasts the deadline, so that the job is still ours when it is found overdue. */
    task_put_off(task, MAX(wait, 0) + type->config->lock);
}

static void on_attended(void *arg, const struct pg_reply *reply)
{
    struct task *task = arg;
    const PGresult *row = reply->status == PG_COMMITTED ? reply->result : nullptr;
    const char *result = row ? pg_value(row, 0, SETTLED_RESULT) : nullptr;
    g_autoptr(json_object) answer = row ? json_from(pg_value(row, 0, ATTENDED_ANSWER)) : nullptr;

    if (task->type->config->kind == HANDLER_DISPATCH)
        type_observe(task->type, (double)(g_get_monotonic_time() - task->started_us) / 1000);
    if (same(result, "deferred")) {
        dispatch_release(task);
        note_deferred(task, pg_integer(row, 0, ATTENDED_WAIT));
    } else if (same(result, "clash")) {
        fault_set(
            &task->fault, SQLSTATE_FOREIGN,
            "another engine's job with the same id waits for its answer; retry this one after it");
        dispatch_release(task);
        task_report_failure(task, nullptr);
    } else if (row && (!result || same(result, "full") || same(result, "answered"))) {
        if (same(result, "full"))
            task->type->out = task->type->config->max_pending;
        task_end_resumption(task);
        task->result = g_steal_pointer(&answer);
        run_again(task);
    } else {
        if (same(result, "failed"))
            task_take_failure(task, answer);
        settle_conclude(task, reply);
    }
}

static json_object *describe_dispatch(const struct task *task)
{
    const struct job_config *config = task->type->config;
    json_object *dispatch = json_object_new_object();

    contract_set_deadline(task->contract, config);
    json_set_string(dispatch, "to", config->dispatch);
    json_object_object_add(dispatch, "wait",
                           json_object_new_double((double)config->timeout / SECOND));
    json_object_object_add(dispatch, "job", json_object_get(task->contract));
    if (config->max_pending)
        json_set_integer(dispatch, "most", config->max_pending);
    return dispatch;
}

void deferrals_attend(struct task *task)
{
    static struct pg_statement statement = {"select * from lockstep.attend_job($1, $2, $3, $4, $5, "
                                            "$6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)"};
    bool dispatches = task->type->config->kind == HANDLER_DISPATCH && task->contract;
    g_autoptr(json_object) dispatch = dispatches ? describe_dispatch(task) : nullptr;
    g_autoptr(json_object) job = json_object_new_object();
    struct call call = {};
    char retries[24];

    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        json_set_string(job, kept[i].name, *kept_field(task->job, i));
    json_set_integer(job, "retries", task->job->retries);
    json_set_string(job, "holder", holder);
    json_set_string(job, "route", task->type->config->route);
    call_begin(&call, task->type->config, task->job);
    call.values->pdata[PARAMETER_OPERATION] = task->operation;
    g_ptr_array_add(call.values, (char *)text_number(retries, MAX(task->job->retries - 1, 0)));
    g_ptr_array_add(call.values, (char *)json_text(job));
    g_ptr_array_add(call.values, dispatch ? (char *)json_text(dispatch) : nullptr);
    task->started_us = g_get_monotonic_time();
    pg_begin_read_committed(task->session);
    pg_query(task->session, &statement, (int)call.values->len,
             (const char *const *)call.values->pdata);
    pg_commit(task->session, PG_DEADLINE, on_attended, task);
    call_clear(&call);
}

/* One whose lock has run out comes by itself. */
static void resume(const char *stored, int64_t lock_left)
{
    g_autoptr(json_object) fields = json_from(stored);
    struct job job = {.resumed = lock_left, .retries = json_integer(fields, "retries")};

    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        *kept_field(&job, i) = json_string(fields, kept[i].name);
    if (lock_left <= 0 || !job.engine || !job.type || !job.id || !job.instance_id ||
        !child_peer(ROLE_POLLER))
        return;
    resuming++;
    hurried = true;
    channel_send(child_peer(ROLE_POLLER), MESSAGE_RESUME, &job);
}

static void note_count(struct job_type *type, int64_t count)
{
    any_out |= count + type->newly_out > 0;
    type->out_is_counted = true;
    type->out = count + type->newly_out;
    type_tell_credit(type);
}

static void on_looked(void *arg, const struct pg_reply *reply)
{
    const PGresult *rows = reply->result;

    if (reply->status == PG_FAILED && fault_class(pg_sqlstate(rows)) != FAULT_CONFLICT)
        pg_pool_distrust(executor.pool, rows);
    any_out = false;
    for (int row = 0; reply->status == PG_COMMITTED && row < PQntuples(rows); row++) {
        if (pg_value(rows, row, COLUMN_JOB))
            resume(pg_value(rows, row, COLUMN_JOB), pg_integer(rows, row, COLUMN_AMOUNT));
        else
            note_count(executor.types->pdata[pg_integer(rows, row, COLUMN_HANDLER)],
                       pg_integer(rows, row, COLUMN_AMOUNT));
    }
    interval = hurried ? FIRST_LOOK : MIN(2 * interval, any_out ? LONGEST_LOOK : IDLE_LOOK);
    timer_start(&rest, MAX(interval, MIN(2 * (loop_now() - began), IDLE_LOOK)));
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

static json_object *list_handlers(void)
{
    json_object *handlers = json_object_new_array();
    struct job_type *type;

    ARRAY_EACH (type, executor.types) {
        json_object *entry = type_may_defer(type) ? json_append_object(handlers) : nullptr;

        if (!entry)
            continue;
        type->newly_out = 0;
        json_set_integer(entry, "handler", type_index);
        json_set_string(entry, "name", type->config->name);
        json_set_string(entry, "route", or_else(type->config->route, ""));
        json_set_integer(entry, "lock", type->config->lock);
        json_set_flag(entry, "counted", type_room_outside(type) < INT32_MAX);
    }
    return handlers;
}

bool deferrals_start(void)
{
    static struct pg_statement statement = {"select * from lockstep.due_deferrals($1, $2, $3, $4)"};
    g_autoptr(json_object) types = nullptr;
    int64_t room = child_peer(ROLE_POLLER) ? MOST_RESUMING - resuming - tasks_resumed() : 0;

    if (session || timer_running(&rest) || child_draining())
        return false;
    types = list_handlers();
    if (json_length(types) == 0) {
        timer_start(&rest, interval = DAY);
        return false;
    }
    began = loop_now();
    hurried = room <= 0 && any_out && child_peer(ROLE_POLLER);
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(
        session, &statement, 4,
        (const char *[]){json_text(types), NUMBER(MAX(room, 0)), json_text(unresumed), holder});
    pg_commit(session, PG_DEADLINE, on_looked, nullptr);
    json_object_array_del_idx(unresumed, 0, json_length(unresumed));
    return true;
}

void deferrals_hurry(void)
{
    if (any_out)
        deferrals_look();
}

void deferrals_look(void)
{
    hurried = true;
    if (!session && interval > FIRST_LOOK)
        timer_start(&rest, interval = FIRST_LOOK);
}

void deferrals_note_resumed(void)
{
    resuming -= resuming > 0;
}

void deferrals_note_unresumed(const struct unresumed *job)
{
    json_object *entry = json_append_object(unresumed);

    json_set_string(entry, "id", job->job_id);
    json_set_flag(entry, "gone", job->gone);
    json_set_integer(entry, "again_in", job->again_in);
    deferrals_note_resumed();
}

void deferrals_forget_resumes(void)
{
    resuming = 0;
}

static void on_rested(void *arg)
{
    dispatch_soon();
}

void deferrals_init(void)
{
    holder = g_uuid_string_random();
    unresumed = json_object_new_array();
    timer_init(&rest, on_rested, nullptr);
}
