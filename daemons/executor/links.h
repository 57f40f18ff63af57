/*
 * Finds the business id of jobs that came without one: in the link table, or else by asking the
 * poller for the business key of the instance's callers.
 */
#pragma once

#include "daemons/executor/task.h"

/* The task goes on to dispatch_add(), with or without a business id. */
void links_add(struct task *task);

/* Takes a free connection if tasks are waiting. */
bool links_start(void);

void links_take_key(struct task *task, const char *key);

/* Returns the tasks that wait here, when they could wait for long. */
void links_abandon(void);
