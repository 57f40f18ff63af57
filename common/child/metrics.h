/*
 * The catalogue of metrics, and the counting that children do. A child reports how far each
 * series has risen; the supervisor keeps the sums, so they survive the child.
 */
#pragma once

#include "common/base/json.h"

enum metric {
    METRIC_TRANSACTION_DURATION,
    METRIC_CONFLICTS,
    METRIC_DEADLOCKS,
    METRIC_REPLAYS,
    METRIC_JOBS,
    METRIC_ANSWERS,
    METRIC_TRANSITIONS,
    METRIC_OUTBOX_EVENTS,
    METRIC_OUTBOX_FAILURES,
    METRIC_OUTBOX_PENDING,
    METRIC_OUTBOX_OLDEST,
    METRIC_INBOX_PENDING,
    METRIC_INBOX_DUPLICATES,
    METRIC_INBOX_REQUESTS,
    METRIC_WAITERS,
    METRIC_MISMATCHES,
    METRIC_FINDINGS_OPEN,
    METRIC_PASS_AGE,
    METRIC_RESTARTS,
    METRIC_JOBS_HELD,
    METRIC_BREAKER_OPEN,
    METRIC_DATABASE_UP,
    METRIC_DATABASE_CONNECTIONS,
    METRIC_ENGINE_UP,
    METRIC_COUNT,
};

extern const struct metric_family {
    const char *name;
    const char *type;
    const char *labels[2];
    const char *help;
} metric_families[METRIC_COUNT];

/* A series as Prometheus writes it, given the values of the family's labels. */
char *metrics_series(enum metric metric, const char *first, const char *second);

/* These live as long as the process, and are reported as 0 from the start. */
struct counter *counter_new(enum metric metric, const char *first, const char *second);
struct histogram *histogram_new(enum metric metric, const char *label);

/* For series whose labels are not known at the start. */
void metrics_count(enum metric metric, const char *first, const char *second, double amount);

void counter_add(struct counter *counter, double amount);
void histogram_observe(struct histogram *histogram, double value);

/* {series: rise} since the last call. */
json_object *metrics_collect(void);
