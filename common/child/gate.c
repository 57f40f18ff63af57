#include "common/child/gate.h"

#include "common/base/backoff.h"

#define FIRST_PAUSE 50
#define LONGEST_PAUSE (4 * SECOND)
#define MOST_SETBACKS 8

void gate_init(struct gate *gate, const char *kind, const char *name, callback *reopened, void *arg)
{
    *gate = (struct gate){.health = {kind, name}, .down_since = loop_now()};
    timer_init(&gate->pause, reopened, arg);
}

bool gate_is_open(const struct gate *gate)
{
    return gate->health.state == HEALTH_UP;
}

bool gate_admits(const struct gate *gate)
{
    return gate_is_open(gate) || (!gate->on_trial && !timer_running(&gate->pause));
}

bool gate_is_shut(const struct gate *gate)
{
    return !gate_is_open(gate) && gate->setbacks > 0;
}

int64_t gate_downtime(const struct gate *gate)
{
    return gate_is_open(gate) ? 0 : loop_now() - gate->down_since;
}

unsigned gate_note_request(struct gate *gate)
{
    gate->on_trial = !gate_is_open(gate);
    if (gate->on_trial)
        gate->trial_began = loop_now();
    return gate->era;
}

void gate_note_success(struct gate *gate, unsigned era)
{
    if (era != gate->era)
        return;
    /* Step by step, so that a server which lets only some requests through is still spared. */
    gate->setbacks -= gate->setbacks > 0;
    if (gate_is_open(gate))
        return;
    gate->on_trial = false;
    timer_start(&gate->pause, 0);
    health_set(&gate->health, HEALTH_UP, nullptr);
}

void gate_note_setback(struct gate *gate, unsigned era, enum health_state state, const char *reason,
                       int64_t asked_pause)
{
    int64_t pause;

    if (era != gate->era)
        return;
    if (gate_is_open(gate))
        gate->down_since = loop_now();
    health_set(&gate->health, state, reason);
    gate->era++;
    gate->on_trial = false;
    gate->setbacks = MIN(gate->setbacks + 1, MOST_SETBACKS);
    pause = backoff_delay(FIRST_PAUSE, LONGEST_PAUSE, gate->setbacks);
    timer_start(&gate->pause, MAX(pause, asked_pause));
}
