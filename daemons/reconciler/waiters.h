/* Answers the callers that wait for a process. */
#pragma once

void waiters_init(void);
void waiters_work(void);
