#include "daemons/executor/run.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/child/child.h"
#include "common/handler/contract.h"
#include "common/handler/fault.h"
#include "daemons/executor/answers.h"
#include "daemons/executor/catalog.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/flush.h"
#include "daemons/executor/service.h"
#include "daemons/executor/settle.h"

#define MOST_DEATHS_ALONE 3
#define MOST_CONFLICTS 5
#define FIRST_CONFLICT_WAIT 10

void run_again(void *task)
{
    dispatch_release(task);
    dispatch_again(task);
}

void run_note_lost(struct task *task, const struct pg_session *session)
{
    log_event(LOG_WARNING, "job_interrupted", JOB_FIELDS(task->job), "result", "unknown", "reason",
              pg_session_problem(session));
    replace_text(&task->died_under, pg_server_started(session));
    task->job->deaths++;
    task->job->deaths_alone += task->alone;
}

/* A restart of the whole server is an outage, and clears the job of suspicion. */
static void excuse_deaths(struct task *task)
{
    if (task->died_under && !same(task->died_under, pg_server_started(task->session)))
        task->job->deaths = task->job->deaths_alone = 0;
}

static bool retry_conflict(struct task *task, const char *sqlstate)
{
    counter_add(same(sqlstate, SQLSTATE_DEADLOCK) ? task->type->origin->deadlocks
                                                  : task->type->origin->conflicts,
                1);
    if (++task->conflicts > MOST_CONFLICTS)
        return false;
    log_event(LOG_INFO, "job_conflicted", JOB_FIELDS(task->job), "result", "rolled_back",
              "sqlstate", sqlstate);
    dispatch_release(task);
    timer_start(&task->retry, backoff_delay(FIRST_CONFLICT_WAIT, SECOND, task->conflicts));
    return true;
}

static void after_rereading(void *arg)
{
    struct task *task = arg;

    if (task->revision != task->type->revision || pg_session_problem(task->session))
        run_again(task);
    else
        settle(task);
}

static void on_failed(struct task *task, const PGresult *error)
{
    enum fault_class class = fault_class(pg_sqlstate(error));

    if (task->cancelled) {
        run_again(task);
        return;
    }
    if (class == FAULT_CONFLICT && retry_conflict(task, pg_sqlstate(error)))
        return;
    settle_take_error(task, error);
    /* Users replace functions while we run, and then it is our call that no longer fits. */
    if (class == FAULT_CODE)
        catalog_reread(task->session, task->type, after_rereading, task);
    else
        settle(task);
}

static void take_notes(struct task *task, const char *members)
{
    g_autofree char *text = members && *members ? g_strconcat("{", members, "}", nullptr) : nullptr;

    json_object_put(task->notes);
    task->notes = json_from(text);
}

static void on_committed(struct task *task, const PGresult *rows)
{
    bool ran = PQntuples(rows) > 0;
    bool deferred = ran && same(pg_value(rows, 0, RECORD_OUTCOME), "defer");

    task->type->has_deferred |= deferred;
    if ((!ran || deferred) && !task->session) {
        /* By itself it finds its record, and goes on from there. */
        run_again(task);
    } else if (!ran) {
        settle(task);
    } else if (deferred) {
        breaker_close(&task->type->breaker);
        deferrals_attend(task);
    } else {
        take_notes(task, pg_value(rows, 0, RECORD_NOTES));
        dispatch_release(task);
        if (task->type->config->group_commit)
            flush_add(task);
        else
            task_report_stored(task, rows, 0, RESULT_COMMITTED);
    }
}

void run_conclude(struct task *task, const struct pg_reply *reply, double milliseconds)
{
    task->duration = milliseconds;
    type_observe(task->type, milliseconds);
    if (reply->status == PG_LOST) {
        run_note_lost(task, task->session);
        run_again(task);
    } else if (reply->status == PG_FAILED) {
        on_failed(task, reply->result);
    } else {
        on_committed(task, reply->result);
    }
}

static void on_ended(void *arg, const struct pg_reply *reply)
{
    struct task *task = arg;

    run_conclude(task, reply, (double)(g_get_monotonic_time() - task->started_us) / 1000);
}

void run_add_statement(struct task *task, struct call *call, struct pg_session *session)
{
    task->was_sent = true;
    if (task->type->config->use == USE_JOB)
        text_number(call->receipt, task->receipt = answers_new_receipt());
    pg_query(session, call->statement, (int)call->values->len,
             (const char *const *)call->values->pdata);
}

static void send_transaction(struct task *task, struct call *call)
{
    static struct pg_statement open_job = {OPEN_JOB};
    const struct job_config *config = task->type->config;

    if (config->timeout != executor.usual_timeout || !pg_session_has_presets(task->session))
        pg_execute(task->session, &open_job, 1, (const char *[]){task->type->timeout});
    run_add_statement(task, call, task->session);
    /* The server enforces the timeout; the deadline is for when it does not answer at all. */
    pg_commit(task->session, config->timeout + PG_DEADLINE, on_ended, task);
}

static bool calls_function(const struct task *task)
{
    return task->type->config->kind == HANDLER_SQL && !task->job->resumed;
}

static bool was_answered_with_failure(const struct task *task)
{
    return same(json_string(task->result, "kind"), "fail");
}

static bool bind_task(struct task *task, struct call *call, GError **error)
{
    struct signature *signature = task->type->signature;
    bool bound;

    call->is_new = loop_now() < task->new_until;
    task->new_until = 0;
    if (task->result)
        bound = call_bind_result(call, signature, task->job, task->result, error);
    else if (calls_function(task))
        bound = call_bind(call, signature, task->job, error);
    else
        bound = call_prepare(call, signature->config, task->job, error);
    if (bound && signature->config->idempotency_key)
        replace_text(&task->operation, call->values->pdata[PARAMETER_OPERATION]);
    return bound;
}

/* Before a handler outside the database is asked, the job may turn out to be recorded. */
static void take_step(struct task *task, struct call *call)
{
    const struct job_config *config = task->type->config;

    if (call->statement) {
        send_transaction(task, call);
        return;
    }
    json_object_put(task->contract);
    task->contract = contract_write_job(call, config, task->job);
    if (!task->type->service || task->job->resumed) {
        deferrals_attend(task);
    } else if (call->is_new) {
        dispatch_release(task);
        service_add(task);
    } else {
        settle(task);
    }
}

static void begin_attempt(struct task *task)
{
    task->has_run = true;
    fault_clear(&task->fault);
    task->revision = task->type->revision;
    task->started_us = g_get_monotonic_time();
}

bool run_bind_plain(struct task *task, struct call *call)
{
    if (task->was_sent || task->job->deaths > 0 || was_answered_with_failure(task) ||
        !(task->result || calls_function(task)))
        return false;
    begin_attempt(task);
    return bind_task(task, call, nullptr);
}

void run_start(struct task *task)
{
    g_autoptr(GError) error = nullptr;
    struct call call = {};

    begin_attempt(task);
    excuse_deaths(task);
    if (task->job->deaths_alone >= MOST_DEATHS_ALONE) {
        settle_with(task, SQLSTATE_POISON,
                    "the executor or its database connection died three times while running "
                    "only this job");
        return;
    }
    if (task->alone && !task->orphaned && task->type->config->use == USE_JOB) {
        channel_send(child_peer(ROLE_POLLER), MESSAGE_RUNS_ALONE,
                     &(struct ticket){task->job->ticket});
        channel_flush(child_peer(ROLE_POLLER));
    }
    if (was_answered_with_failure(task)) {
        task_take_failure(task, task->result);
        settle(task);
        return;
    }
    if (bind_task(task, &call, &error))
        take_step(task, &call);
    else
        settle_with(task, SQLSTATE_BAD_INPUT, error->message);
    call_clear(&call);
}
