/* One attempt at a job: its transaction, and what follows from how that ended. */
#pragma once

#include "daemons/executor/task.h"

/* The task holds a session, and ends by releasing it. */
void run_start(struct task *task);

/* Releases the task's session and queues it again. */
void run_again(void *task);
