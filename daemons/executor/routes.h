/* Picks a job's handler by the task's headers. */
#pragma once

#include "daemons/executor/task.h"

void routes_init(void);

/* A job that no handler takes stays with its job type, and has a problem. */
struct task *routes_admit(const struct job *job, struct job_type *type);
