/*
 * Jobs whose answer comes later. They wait as rows, and hold no credit. When one is answered or
 * overdue, any host has its poller take it up, and it then comes here like any other job.
 */
#pragma once

#include "daemons/executor/task.h"

void deferrals_init(void);

/* Sends a job out, or finds that it is answered or overdue. Like settle, it releases the session.
 */
void deferrals_attend(struct task *task);

/* Looks for jobs to take up, if it is time to. Says whether it took a connection. */
bool deferrals_start(void);

/* Looks soon; the second only if a job is out, for which an answer may have come. */
void deferrals_look(void);
void deferrals_hurry(void);

/* The poller answers each request with one of the first two, unless it dies. */
void deferrals_note_resumed(void);
void deferrals_note_unresumed(const struct unresumed *job);
void deferrals_forget_resumes(void);
