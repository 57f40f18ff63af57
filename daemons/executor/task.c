#include "daemons/executor/task.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/child/child.h"
#include "common/handler/fault.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/events.h"
#include "daemons/executor/witness.h"

#define LONGEST_ERROR_MESSAGE 4000
#define KEY_REFERENCE_LENGTH 12

/* With this many jobs waiting, nobody misses a moment, and outcomes travel together. */
#define BACKLOG 48
#define LONGEST_RETRY_IN (3650 * DAY)

static GHashTable *by_ticket[USES];

static const struct {
    const char *committed, *replayed, *failed;
} events[USES] = {
    [USE_JOB] = {"job_committed", "job_replayed", "job_failed"},
    [USE_EVENT] = {"callback_committed", nullptr, "callback_failed"},
    [USE_COMMAND] = {"command_committed", "command_replayed", "command_failed"},
};

static size_t count;
static int64_t event_bytes, resumed;

static GHashTable *tickets(enum handler_use use)
{
    if (!by_ticket[use])
        by_ticket[use] = g_hash_table_new(g_int64_hash, g_int64_equal);
    return by_ticket[use];
}

static int64_t bytes_as_event(const struct task *task)
{
    return task->type->config->use == USE_EVENT ? (int64_t)strlen(task->job->variables) : 0;
}

static void requeue(void *task)
{
    dispatch_again(task);
}

struct task *task_new(const struct job *job, struct job_type *type)
{
    struct task *task = g_new0(struct task, 1);

    task->job = message_copy(MESSAGE_JOB, job);
    task->type = type;
    task->came_at = loop_now();
    timer_init(&task->retry, requeue, task);
    g_hash_table_insert(tickets(type->config->use), &task->job->ticket, task);
    count++;
    resumed += job->resumed > 0;
    event_bytes += bytes_as_event(task);
    return task;
}

struct task *task_find(int64_t ticket)
{
    return g_hash_table_lookup(tickets(USE_JOB), &ticket);
}

char *tasks_tickets(enum handler_use use)
{
    g_autoptr(GList) all = g_hash_table_get_keys(tickets(use));
    GString *array = g_string_new(all ? "" : "{}");

    for (const GList *link = all; link; link = link->next)
        pg_array_append(array, NUMBER(*(int64_t *)link->data));
    return g_string_free(array, FALSE);
}

size_t tasks_count(void)
{
    return count;
}

int64_t tasks_event_bytes(void)
{
    return event_bytes;
}

int64_t tasks_resumed(void)
{
    return resumed;
}

void task_end_resumption(struct task *task)
{
    resumed -= task->job->resumed > 0;
    task->job->resumed = 0;
}

static gboolean orphan(void *ticket, void *task, void *arg)
{
    ((struct task *)task)->orphaned = true;
    return TRUE;
}

void tasks_orphan(enum handler_use use)
{
    g_hash_table_foreach_remove(tickets(use), orphan, nullptr);
}

void fault_clear(struct fault *fault)
{
    g_free(fault->message);
    g_free(fault->detail);
    g_free(fault->context);
    g_free(fault->public);
    *fault = (struct fault){.retry_in = -1};
}

void fault_set(struct fault *fault, const char *sqlstate, const char *text)
{
    fault_clear(fault);
    g_strlcpy(fault->sqlstate, sqlstate, sizeof fault->sqlstate);
    fault->message = g_strdup(text);
    fault->public = g_strdup(text);
}

void task_take_failure(struct task *task, json_object *answer)
{
    struct fault *fault = &task->fault;

    fault_set(fault, SQLSTATE_REMOTE,
              or_else(json_string(answer, "why"), "the handler answered with a failure"));
    if (json_string(answer, "message")) {
        g_free(fault->message);
        fault->message = text_cut(json_string(answer, "message"), LONGEST_STORED_TEXT);
    }
    fault->retries = json_member(answer, "retries") ? json_integer(answer, "retries")
                                                    : MAX(task->job->retries - 1, 0);
    if (json_member(answer, "retry_in"))
        fault->retry_in = MAX(json_integer(answer, "retry_in"), 0);
}

static void finish(struct task *task, struct outcome *outcome)
{
    enum handler_use use = task->type->config->use;

    outcome->ticket = task->job->ticket;
    if (!task->orphaned)
        g_hash_table_remove(tickets(use), &task->job->ticket);
    if (use == USE_JOB && !task->orphaned)
        (task->type->queue.length >= BACKLOG ? channel_send_lazily : channel_send)(
            child_peer(ROLE_POLLER), MESSAGE_OUTCOME, outcome);
    if (use == USE_COMMAND && !task->orphaned)
        channel_send(child_peer(ROLE_INBOX), MESSAGE_OUTCOME, outcome);
    /* The next event of its key, or this one again. */
    if (use == USE_EVENT && outcome->kind != OUTCOME_RETURNED)
        events_look_after(outcome->retry_in);
    /* Events and commands are where answers come from. */
    if (use != USE_JOB)
        deferrals_hurry();
    event_bytes -= bytes_as_event(task);
    task_end_resumption(task);
    timer_stop(&task->retry);
    fault_clear(&task->fault);
    g_free(task->linked_id);
    g_free(task->operation);
    json_object_put(task->notes);
    json_object_put(task->contract);
    json_object_put(task->result);
    g_free(task->died_under);
    g_free(task->job);
    g_free(task);
    count--;
    dispatch_soon();
}

void task_return(struct task *task)
{
    log_event(LOG_DEBUG, "job_returned", JOB_FIELDS(task->job));
    finish(task, &(struct outcome){.kind = OUTCOME_RETURNED});
}

void task_put_off(struct task *task, int64_t delay)
{
    finish(task, &(struct outcome){.kind = OUTCOME_PUT_OFF, .retry_in = delay});
}

void task_turn_away(struct task *task)
{
    const struct job_type *type = task->type;

    if (type->config->route && type_limit(type) == 0 && !child_draining() &&
        !pg_pool_down(executor.pool) && !task->cancelled)
        task_put_off(task, PUT_OFF_DELAY);
    else
        task_return(task);
}

/* Enough to match log lines by, and no more: a key may be business data. */
static char *key_reference(const struct task *task)
{
    const char *key = task->job->idempotency_key;
    g_autofree char *digest =
        key ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1) : nullptr;

    return g_strndup(or_else(digest, task->operation), KEY_REFERENCE_LENGTH);
}

static const char *note(const struct task *task, const char *name)
{
    const char *text = json_string(task->notes, name);

    return text && *text ? text : nullptr;
}

static void refuse_large_outcome(struct task *task)
{
    static const char reason[] = "the handler's writes are committed, but its result is larger "
                                 "than the limit of 16 MiB and was not sent";

    log_event(LOG_ERR, "job_refused", JOB_FIELDS(task->job), "reason", reason);
    finish(task, &(struct outcome){.kind = OUTCOME_FAILURE, .message = reason});
}

void task_report_stored(struct task *task, const PGresult *rows, int row, enum result result)
{
    const char *kind = pg_value(rows, row, RECORD_OUTCOME);
    const char *text = pg_value(rows, row, RECORD_ERROR_MESSAGE);
    g_autofree char *message = text ? text_cut(text, LONGEST_ERROR_MESSAGE) : nullptr;
    enum handler_use use = task->type->config->use;
    g_autofree char *key = key_reference(task);
    bool replayed = result == RESULT_REPLAYED;
    struct outcome outcome = {
        .kind = same(kind, "complete") ? OUTCOME_COMPLETE : OUTCOME_BPMN_ERROR,
        .variables = pg_value(rows, row, RECORD_VARIABLES),
        .types = pg_value(rows, row, RECORD_TYPES),
        .error_code = pg_value(rows, row, RECORD_ERROR_CODE),
        .message = message,
        .replayed = replayed,
        .receipt = task->receipt,
        .wait = pg_value(rows, row, RECORD_WAIT),
    };

    counter_add(task->type->origin->results[result], 1);
    counter_add(task->type->origin->replays, replayed);
    log_event(LOG_INFO, replayed ? events[use].replayed : events[use].committed,
              JOB_FIELDS(task->job), "result", replayed ? "replayed" : "committed", "outcome", kind,
              "error_code", outcome.error_code, "command", note(task, "command"), "key_ref", key,
              "from", note(task, "from"), "to", note(task, "to"), "retries",
              NUMBER(task->job->retries), "duration_ms", NUMBER((int64_t)task->duration));
    if (use == USE_JOB && !replayed)
        witness_note(task->job);
    if (!replayed)
        breaker_close(&task->type->breaker);
    if (PQgetlength(rows, row, RECORD_VARIABLES) + PQgetlength(rows, row, RECORD_ERROR_CODE) >
        LARGEST_VARIABLES)
        refuse_large_outcome(task);
    else
        finish(task, &outcome);
}

static char *failure_text(const struct task *task, const char *reference)
{
    const struct fault *fault = &task->fault;
    const char *meaning = fault_meaning(fault->sqlstate);
    GString *text = g_string_new(fault->public);

    if (!fault->public)
        g_string_printf(text, "%s failed with SQLSTATE %s", task->type->config->sql,
                        fault->sqlstate);
    if (!fault->public && meaning)
        g_string_append_printf(text, " (%s)", meaning);
    if (reference)
        g_string_append_printf(text, "; see reference %s in lockstepctl jobs --failed", reference);
    return g_string_free(text, FALSE);
}

int64_t task_retry_delay(const struct task *task)
{
    int64_t retries = task->fault.retries;
    const struct job_config *config = task->type->config;

    if (retries == 0)
        return 0;
    if (task->fault.retry_in >= 0)
        return MIN(task->fault.retry_in, LONGEST_RETRY_IN);
    /* A job that served as the breaker's probe makes way for another. */
    return backoff_delay(config->backoff, config->backoff_max,
                         MAX(config->retries - retries, task->type->breaker.probes));
}

void task_report_failure(struct task *task, const char *reference)
{
    int64_t retries = task->fault.retries;
    bool is_command = task->type->config->use == USE_COMMAND;
    const char *sequel = retries ? "retry" : "incident";
    g_autofree char *text = failure_text(task, reference), *key = key_reference(task);
    struct outcome outcome = {.kind = OUTCOME_FAILURE,
                              .message = text,
                              .retries = retries,
                              .retry_in = task_retry_delay(task),
                              .status = task->fault.status,
                              .reference = g_ascii_strtoll(or_else(reference, "0"), nullptr, 10)};

    if (is_command)
        outcome.error_code = task->fault.sqlstate;
    /* What lockstep.reject says is meant for the caller, and still not for the log. */
    if (is_command && same(task->fault.sqlstate, SQLSTATE_REJECT))
        outcome.message = task->fault.message;
    counter_add(task->type->origin->results[retries ? RESULT_FAILED : RESULT_INCIDENT], 1);
    /* A command has neither retries nor incidents: its caller is told. */
    log_event(retries || outcome.status ? LOG_WARNING : LOG_ERR,
              events[task->type->config->use].failed, JOB_FIELDS(task->job), "result",
              "rolled_back", "outcome", is_command ? nullptr : sequel, "sqlstate",
              task->fault.sqlstate, "reference", reference, "key_ref", key, "retries",
              is_command ? nullptr : NUMBER(retries), "reason", text);
    /* Jobs that fail for their own data must not hold up the good ones behind them. */
    if (fault_class(task->fault.sqlstate) == FAULT_CODE)
        breaker_note_failure(&task->type->breaker, task->job->id, task->fault.sqlstate);
    finish(task, &outcome);
}
