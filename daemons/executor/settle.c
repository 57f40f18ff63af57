#include "daemons/executor/settle.h"

#include "common/base/log.h"
#include "common/handler/call.h"
#include "common/handler/fault.h"
#include "daemons/executor/catalog.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/run.h"
#include "daemons/executor/service.h"

#define STALL_US (INT64_C(3) * G_USEC_PER_SEC)
#define MOST_STALLS 3

static char *error_field(const PGresult *error, int field)
{
    const char *text = PQresultErrorField(error, field);

    return text ? text_cut(text, LONGEST_STORED_TEXT) : nullptr;
}

void settle_take_error(struct task *task, const PGresult *error)
{
    struct fault *fault = &task->fault;
    const char *hint = or_else(PQresultErrorField(error, PG_DIAG_MESSAGE_HINT), "");

    g_strlcpy(fault->sqlstate, pg_sqlstate(error), sizeof fault->sqlstate);
    fault->message = error_field(error, PG_DIAG_MESSAGE_PRIMARY);
    fault->detail = error_field(error, PG_DIAG_MESSAGE_DETAIL);
    fault->context = error_field(error, PG_DIAG_CONTEXT);
    if (same(fault->sqlstate, SQLSTATE_REJECT))
        fault->status = g_ascii_strtoll(hint, nullptr, 10);
    if (same(fault->sqlstate, SQLSTATE_FAIL) && *hint)
        fault->retry_in = MAX(g_ascii_strtoll(hint, nullptr, 10), 0);
}

static int64_t retries_left(const struct task *task)
{
    enum fault_class class = fault_class(task->fault.sqlstate);

    if (class == FAULT_INCIDENT)
        return 0;
    if (task->fault.public && same(task->fault.sqlstate, SQLSTATE_REMOTE))
        return task->fault.retries;
    /* A job that only shows that the code is still broken pays nothing for it. */
    if (breaker_expects(&task->type->breaker, task->fault.sqlstate))
        return task->job->retries;
    return MAX(task->job->retries - 1, 0);
}

static void on_refused(struct task *task, const PGresult *error)
{
    const char *sqlstate = pg_sqlstate(error);

    if (g_str_has_prefix(sqlstate, "22") || g_str_has_prefix(sqlstate, "54")) {
        fault_set(
            &task->fault, SQLSTATE_BAD_INPUT,
            "its ids or its body cannot be stored in the database's encoding, or are too large");
        dispatch_release(task);
        task_report_failure(task, nullptr);
        return;
    }
    /* Anything but a race with another delivery of this job is the database's trouble. */
    if (fault_class(sqlstate) != FAULT_CONFLICT && !same(sqlstate, "23505"))
        pg_pool_distrust(executor.pool, error);
    run_again(task);
}

static void report(struct task *task, const char *result, const PGresult *rows)
{
    if (same(result, "failed")) {
        task_report_failure(task, pg_value(rows, 0, SETTLED_REFERENCE));
    } else if (same(result, "elsewhere")) {
        task_return(task);
    } else if (same(result, "foreign") && task->type->config->use == USE_COMMAND) {
        fault_set(&task->fault, SQLSTATE_FOREIGN,
                  "this Idempotency-Key was used for another request");
        task_report_failure(task, nullptr);
    } else if (same(result, "foreign")) {
        fault_set(&task->fault, SQLSTATE_FOREIGN,
                  "a job with this id is already recorded for another instance or business key; "
                  "if the engine was rebuilt, and only then, give its [engine] section a new name");
        task_report_failure(task, nullptr);
    } else {
        if (same(result, "looped"))
            log_event(LOG_WARNING, "idempotency_key_reused", JOB_FIELDS(task->job), "reason",
                      "the same instance has used it before, so the handler did not run");
        task_report_stored(task, rows, 0,
                           same(result, "diverted") || same(result, "resolved") ? RESULT_COMMITTED
                                                                                : RESULT_REPLAYED);
    }
}

/* If even recording a failure was slow, the handler's timeout was probably not its own doing. */
static bool excused_by_stall(struct task *task, const PGresult *rows)
{
    return same(pg_value(rows, 0, SETTLED_RESULT), "failed") &&
           !same(task->fault.sqlstate, SQLSTATE_REMOTE) &&
           g_get_monotonic_time() - task->started_us > STALL_US && ++task->stalls <= MOST_STALLS;
}

void settle_conclude(void *arg, const struct pg_reply *reply)
{
    struct task *task = arg;
    const char *result =
        reply->status == PG_COMMITTED ? pg_value(reply->result, 0, SETTLED_RESULT) : nullptr;

    task->receipt = 0;
    if (reply->status == PG_FAILED) {
        on_refused(task, reply->result);
    } else if (reply->status == PG_LOST || excused_by_stall(task, reply->result)) {
        run_again(task);
    } else if (same(result, "deferring")) {
        deferrals_attend(task);
    } else if (!result && task->type->service && !task->result) {
        dispatch_release(task);
        service_add(task);
    } else if (!result) {
        /* It did not run and has no record: the function was replaced. */
        catalog_reread(task->session, task->type, run_again, task);
    } else {
        dispatch_release(task);
        report(task, result, reply->result);
    }
}

static void add_fault(struct call *call, const struct fault *fault)
{
    const char *values[] = {*fault->sqlstate ? fault->sqlstate : nullptr, fault->message,
                            fault->detail, fault->context};

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        g_ptr_array_add(call->values, (char *)values[i]);
}

void settle(struct task *task)
{
    static struct pg_statement statements[USES] = {
        [USE_JOB] = {"select * from lockstep.settle_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, "
                     "$11, $12, $13, $14, $15, $16, $17, $18, $19)"},
        [USE_EVENT] =
            {"select * from lockstep.settle_event($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"},
        [USE_COMMAND] =
            {"select * from lockstep.settle_command($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"},
    };
    const struct job_config *config = task->type->config;
    struct fault *fault = &task->fault;
    struct call call = {};
    char retries[24], delay[24];

    fault->retries = config->use == USE_COMMAND ? 0 : retries_left(task);
    text_number(retries, fault->retries);
    call_begin(&call, config, task->job);
    add_fault(&call, fault);
    if (config->use != USE_COMMAND)
        g_ptr_array_add(call.values, retries);
    if (config->use == USE_JOB) {
        call.values->pdata[PARAMETER_OPERATION] = task->operation;
        g_ptr_array_add(call.values, same(fault->sqlstate, SQLSTATE_ILLEGAL)
                                         ? (char *)config->illegal_code
                                         : nullptr);
    } else if (config->use == USE_EVENT) {
        fault->retry_in = task_retry_delay(task);
        g_ptr_array_add(call.values, (char *)text_number(delay, fault->retry_in));
        g_ptr_array_add(call.values, fault->retries < task->job->retries ? "t" : "f");
    }
    task->started_us = g_get_monotonic_time();
    pg_begin_read_committed(task->session);
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): every use has a statement. */
    pg_query(task->session, &statements[config->use], (int)call.values->len,
             (const char *const *)call.values->pdata);
    pg_commit(task->session, PG_DEADLINE, settle_conclude, task);
    call_clear(&call);
}

void settle_with(struct task *task, const char *sqlstate, const char *text)
{
    fault_set(&task->fault, sqlstate, text);
    settle(task);
}
