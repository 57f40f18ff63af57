/*
 * Handlers that are programs: long-lived, with one job at a time, a line in and a line out. One
 * that misbehaves is killed, and the next job gets a new one.
 */
#pragma once

#include "daemons/executor/task.h"

struct program;

void program_call(struct task *task);
void program_cancel(struct program *program);

/* Closes their input, and says whether all have ended. Those that linger are killed. */
bool programs_dismiss(void);
