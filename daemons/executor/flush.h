/*
 * group_commit: jobs that committed without waiting for the disk are held here until one durable
 * transaction has read their records. What the engine hears is what that transaction read, so it
 * does not matter on which connection, or behind which pooler, it runs.
 */
#pragma once

#include "daemons/executor/task.h"

void flush_add(struct task *task);

/* Takes a free connection if jobs are waiting and no flush is under way. */
bool flush_start(void);

/* The database is away: the waiting jobs will run again, or be replayed. */
void flush_abandon(void);
