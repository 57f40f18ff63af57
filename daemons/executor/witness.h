/*
 * Remembers the last few jobs that committed, and looks for them on each new connection. If a
 * failover or a restore has lost any commit, it has lost the last ones.
 */
#pragma once

#include "daemons/executor/task.h"

void witness_note(const struct job *job);
void witness_new_session(void *arg);

/* Says whether it took a connection. */
bool witness_start(void);
