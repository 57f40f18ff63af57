/*
 * Spares a server that is in trouble. After a setback the gate admits nothing for a while, and
 * then one request at a time until one succeeds.
 */
#pragma once

#include "common/base/loop.h"
#include "common/child/health.h"

struct gate {
    struct health health;
    int64_t down_since;
    int64_t setbacks;
    unsigned era; /* rises at each setback; a request from an earlier one proves nothing */
    bool on_trial;
    int64_t trial_began;
    struct timer pause;
};

/* `reopened` is called when a pause ends, and when a trial has succeeded. */
void gate_init(struct gate *gate, const char *kind, const char *name, callback *reopened,
               void *arg);

bool gate_is_open(const struct gate *gate);
bool gate_admits(const struct gate *gate);

/* Closed after a setback, and not only because nothing has been tried yet. */
bool gate_is_shut(const struct gate *gate);

/* 0 while it is open. */
int64_t gate_downtime(const struct gate *gate);

/* Returns the era to pass with the request's result. */
unsigned gate_note_request(struct gate *gate);

void gate_note_success(struct gate *gate, unsigned era);

/* `asked_pause` is what the server asked for, or 0. */
void gate_note_setback(struct gate *gate, unsigned era, enum health_state state, const char *reason,
                       int64_t asked_pause);
