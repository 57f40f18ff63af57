/* The jobs that this poller has locked: from the fetch, through the executor, to their outcome. */
#pragma once

#include "daemons/poller/feed.h"

/* How a job came to be locked. */
struct delivery {
    char *worker; /* a GRefString */
    int64_t locked_at;
    bool unwanted; /* only to be given back */
    bool too_large;
};

struct held {
    struct job *job;
    struct topic *topic;
    char *worker;
    int64_t bytes;
    bool at_executor, runs_alone;
    bool resuming; /* a deferred job, until a renewal has shown that it is still ours */
    struct outcome *outcome;

    /* The same job, fetched again while its outcome was on the way. */
    struct held *successor;

    /* The rest is report.c's. */
    int64_t locked_until, renew_at, report_at;
    bool lost; /* the lock is another worker's */
    bool gone;
    enum {
        REQUEST_NONE,
        REQUEST_RENEWAL,
        REQUEST_REPORT
    } request;
    int64_t request_sent_at, request_lock;
    bool relocked; /* fetched again during the request, whose answer is about the old lock */
    GQueue *queue;
    GList link;
    GQueue *lane;
    struct timer timer;
    int attempts, timeouts, strikes;
    bool needs_long_lock, unexplained;
    bool suspect; /* its outcome may be what the engine, or a gateway, chokes on */
};

/* Takes over what `fetched` owns. `topic` is NULL for a job that we did not ask for. */
void held_admit(struct topic *topic, struct fetched_job *fetched, const struct delivery *delivery);

/* Takes up a deferred job. The executor gets either the job or MESSAGE_UNRESUMED. */
void held_resume(const struct job *job);
void held_resumed(struct held *held);

/* NULL unless the job is at the executor. */
struct held *held_at_executor(int64_t ticket);

void held_set_outcome(struct held *held, const struct outcome *outcome);

/* Lets go of the job. If the engine may still have it, a successor takes its place. */
void held_finish(struct held *held, bool job_is_over);

void held_executor_left(void);
void held_executor_joined(void);

/* For a drain with no executor: gives back the jobs that wait for one. */
void held_return_waiting(void);
