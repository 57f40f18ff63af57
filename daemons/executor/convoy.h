/*
 * While a backlog of quick work waits, several tasks share a round trip to the database. Each has
 * its own transaction, which begins when the one before it has committed.
 */
#pragma once

#include "daemons/executor/task.h"

/* The task holds a session. False if it is to go by itself. */
bool convoy_start(struct task *first);
