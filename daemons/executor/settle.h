/*
 * The second transaction of a job that did not simply commit. It replays a stored outcome, or
 * records the failure. Only when it commits is a failure the job's own, and not an outage.
 */
#pragma once

#include "daemons/executor/task.h"

/* After a stored outcome's columns. */
enum settled_column {
    SETTLED_RESULT = RECORD_COLUMNS,
    SETTLED_REFERENCE,
    SETTLED_COLUMNS
};

/* Keeps the handler's error as the task's fault. */
void settle_take_error(struct task *task, const PGresult *error);

/* On the task's session, which it releases. */
void settle(struct task *task);

/* What follows such a transaction, for one that was sent from elsewhere. `arg` is the task. */
void settle_conclude(void *arg, const struct pg_reply *reply);

/* As settle, for a fault that Lockstep found. Its text must hold no business data. */
void settle_with(struct task *task, const char *sqlstate, const char *text);
