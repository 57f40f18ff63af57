#include "daemons/executor/breaker.h"

#include "common/base/backoff.h"
#include "common/base/log.h"

#define FIRST_PROBE SECOND
#define LONGEST_PROBE (30 * SECOND)

static void allow_probe(void *arg)
{
    struct breaker *breaker = arg;

    breaker->state = BREAKER_PROBING;
    breaker->changed(breaker->arg);
}

void breaker_init(struct breaker *breaker, const struct job_config *config, callback *changed,
                  void *arg)
{
    *breaker = (struct breaker){.config = config, .changed = changed, .arg = arg};
    timer_init(&breaker->timer, allow_probe, breaker);
}

void breaker_close(struct breaker *breaker)
{
    breaker->streak = breaker->probes = 0;
    if (breaker->state == BREAKER_CLOSED)
        return;
    breaker->state = BREAKER_CLOSED;
    timer_stop(&breaker->timer);
    log_event(LOG_INFO, "breaker_closed", "type", breaker->config->name);
    breaker->changed(breaker->arg);
}

bool breaker_expects(const struct breaker *breaker, const char *sqlstate)
{
    return breaker->state != BREAKER_CLOSED && same(breaker->sqlstate, sqlstate);
}

void breaker_note_failure(struct breaker *breaker, const char *job_id, const char *sqlstate)
{
    if (!same(breaker->sqlstate, sqlstate)) {
        breaker_close(breaker);
        g_strlcpy(breaker->sqlstate, sqlstate, sizeof breaker->sqlstate);
    }
    /* One job that fails again and again says nothing about the others. */
    if (breaker->streak == 0 || !same(breaker->last_job, job_id))
        breaker->streak++;
    replace_text(&breaker->last_job, job_id);
    if (!breaker->config->breaker || breaker->streak < breaker->config->breaker ||
        breaker->state == BREAKER_OPEN)
        return;
    if (breaker->state == BREAKER_CLOSED)
        log_event(LOG_ERR, "breaker_opened", "type", breaker->config->name, "sqlstate", sqlstate);
    breaker->state = BREAKER_OPEN;
    timer_start(&breaker->timer, backoff_delay(FIRST_PROBE, LONGEST_PROBE, ++breaker->probes));
    breaker->changed(breaker->arg);
}
