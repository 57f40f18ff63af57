/* A handler that is a web service or a program. Its jobs hold no connection while they are with it.
 */
#pragma once

#include "common/child/gate.h"
#include "daemons/executor/task.h"

struct service {
    struct job_type *type;
    int64_t slots, busy;
    GQueue waiting;
    double pace;
    struct gate gate;

    struct http_client *http;
    GQueue idle_programs;
};

struct setback {
    enum health_state state;
    const char *why;
    int64_t pause;       /* that it asked for */
    bool job_is_suspect; /* it may be why, so another job is the better trial */
};

struct service *service_new(struct job_type *type);

/* False for NULL. One that is down is tried with a job at a time, and rests in between. */
bool service_is_down(const struct service *service);
bool service_rests(const struct service *service);

/* Takes a task that has its contract. It comes back to the dispatcher with a result, or is
 * returned. */
void service_add(struct task *task);

/* Ends the call for a job that the engine no longer has. */
void service_cancel(struct task *task);

/* The result in an answer, or NULL if there is none for this task. */
json_object *service_read_answer(const struct task *task, const GString *answer, GError **error);

/* A call ends in one of these. `why` holds no business data; `detail` may. */
void service_answered(struct task *task, json_object *result);
void service_failed(struct task *task, const char *why, const char *detail);
void service_away(struct task *task, const struct setback *setback);
void service_missed(struct task *task); /* it never saw the job, and is not to blame */

void web_call(struct task *task);
