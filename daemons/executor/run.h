/* One attempt at a job: its transaction, and what follows from how that ended. */
#pragma once

#include "common/handler/call.h"
#include "daemons/executor/task.h"

/* The task holds a session, and ends by releasing it. */
void run_start(struct task *task);

/* Releases the task's session, if it has one, and queues it again. */
void run_again(void *task);

/*
 * The steps of run_start, for a convoy. The first refuses a task whose attempt is more than one
 * statement, or that has been sent before.
 */
bool run_bind_plain(struct task *task, struct call *call);
void run_add_statement(struct task *task, struct call *call, struct pg_session *session);
void run_note_lost(struct task *task, const struct pg_session *session);

/* A task that has committed needs no session for this. */
void run_conclude(struct task *task, const struct pg_reply *reply, double milliseconds);
