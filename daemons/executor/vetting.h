/*
 * Looks up a backlog's jobs together, which spares each its own look-up. That only ever saves a
 * needless run: the record's primary key is what makes a job happen once.
 */
#pragma once

#include "daemons/executor/task.h"

void vetting_add(int64_t ticket);

/* Says whether it took a connection. */
bool vetting_start(void);

/* The tickets mean nothing any more. */
void vetting_abandon(void);
