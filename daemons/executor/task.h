/* A job, an event or a command while the executor has it, and the ways in which it leaves. */
#pragma once

#include "common/ipc/messages.h"
#include "daemons/executor/types.h"

/* For how long a job goes back to the engine when it is too early for it. */
#define PUT_OFF_DELAY (5 * SECOND)

#define LONGEST_STORED_TEXT 8000

/* Why the last attempt failed. Only `public` may leave the database. */
struct fault {
    char sqlstate[6]; /* empty if it did not fail */
    char *message, *detail, *context;
    char *public;
    int64_t status;   /* asked for by lockstep.reject */
    int64_t retries;  /* left after it */
    int64_t retry_in; /* asked for by lockstep.fail, or -1 */
};

struct task {
    struct job *job;
    struct job_type *type;
    int64_t came_at;
    char *linked_id; /* the business id, if it had to be looked up */
    bool orphaned;   /* the poller that sent it is gone */
    bool cancelled;  /* the engine no longer has the job */

    /* For a handler outside the database: what it is sent, and then what it has answered. */
    json_object *contract, *result;
    void *call;   /* the transfer or the program, while it is with the service */
    unsigned era; /* of the service's gate, when it was called */

    struct pg_session *session; /* while it runs */
    bool has_run;
    bool was_sent;     /* in its handler's transaction */
    int64_t new_until; /* how long a look-up that found no record is relied on */
    bool alone;
    unsigned revision; /* of the function that it ran */
    char *operation;
    int64_t receipt;    /* of the record that its last attempt made, if it did */
    json_object *notes; /* for the log, from lockstep.close_job */
    int64_t started_us;
    double duration;
    struct fault fault;

    int conflicts, stalls;
    struct timer retry;
    char *died_under; /* pg_server_started() of the last connection that died under it */
};

struct task *task_new(const struct job *job, struct job_type *type);
struct task *task_find(int64_t ticket); /* a job */

/* As the text of an array. */
char *tasks_tickets(enum handler_use use);

size_t tasks_count(void);
int64_t tasks_event_bytes(void);
int64_t tasks_resumed(void);

/* From here on it is like a job that was fetched. */
void task_end_resumption(struct task *task);

/* Their tickets mean nothing to the next poller, or inbox. */
void tasks_orphan(enum handler_use use);

void fault_clear(struct fault *fault);

/* Sets a fault that Lockstep found. Its text must hold no business data. */
void fault_set(struct fault *fault, const char *sqlstate, const char *text);

/* Sets the fault that an answer of the kind "fail" describes. */
void task_take_failure(struct task *task, json_object *answer);

/* How long to wait before the next attempt. */
int64_t task_retry_delay(const struct task *task);

/* Each of these reports to whoever sent the task, and frees the task. */
void task_return(struct task *task);
void task_put_off(struct task *task, int64_t delay);
/* As it was; for a while, if it would otherwise be fetched again at once for another route's sake.
 */
void task_turn_away(struct task *task);
void task_report_stored(struct task *task, const PGresult *rows, int row, enum result result);
void task_report_failure(struct task *task, const char *reference);
