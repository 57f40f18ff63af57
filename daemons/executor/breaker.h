/*
 * Holds a job type back once many of its jobs in a row have hit the same fault in the code, so
 * that one dropped column does not turn a backlog into incidents. Single jobs then probe, until one
 * succeeds.
 */
#pragma once

#include "common/base/loop.h"
#include "common/config/config.h"

struct breaker {
    enum {
        BREAKER_CLOSED,
        BREAKER_OPEN,
        BREAKER_PROBING
    } state;
    const struct job_config *config;
    char sqlstate[6];
    char *last_job;
    int64_t streak, probes;
    struct timer timer;
    callback *changed;
    void *arg;
};

void breaker_init(struct breaker *breaker, const struct job_config *config, callback *changed,
                  void *arg);

void breaker_note_failure(struct breaker *breaker, const char *job_id, const char *sqlstate);

/* A job succeeded, or the function changed. */
void breaker_close(struct breaker *breaker);

/* Whether this is the failure that holds it open. */
bool breaker_expects(const struct breaker *breaker, const char *sqlstate);
