/* Decides which job, or which chore, gets each free connection. */
#pragma once

#include "daemons/executor/task.h"

void dispatch_init(void);

/* Queues a new task, or one that must run again; either may be returned instead. */
void dispatch_add(struct task *task);
void dispatch_again(struct task *task);

/* Returns the task to whoever sent it, if it cannot be run here now, and says whether it did. */
bool dispatch_turns_away(struct task *task);

/* Gives back the connection of a task that has run, if it has one. */
void dispatch_release(struct task *task);

/* After a change in what a type, or every type, can do: tells the poller and returns jobs. */
void dispatch_review(struct job_type *type);
void dispatch_review_all(void);

void dispatch_soon(void);
