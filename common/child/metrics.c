#include "common/child/metrics.h"

#include <math.h>

const struct metric_family metric_families[METRIC_COUNT] = {
    [METRIC_TRANSACTION_DURATION] = {"workflow_worker_db_transaction_duration_ms",
                                     "histogram",
                                     {"job_type", "le"},
                                     "Time that a job's transaction took, in milliseconds."},
    [METRIC_CONFLICTS] = {"workflow_worker_db_conflict_total",
                          "counter",
                          {"job_type"},
                          "Serialization failures, lock timeouts and stale versions."},
    [METRIC_DEADLOCKS] = {"workflow_worker_db_deadlock_total",
                          "counter",
                          {"job_type"},
                          "Transactions that PostgreSQL ended to break a deadlock."},
    [METRIC_REPLAYS] = {"workflow_worker_idempotent_replay_total",
                        "counter",
                        {"job_type"},
                        "Jobs answered with a stored outcome."},
    [METRIC_JOBS] = {"lockstep_jobs_total",
                     "counter",
                     {"job_type", "result"},
                     "Jobs that were committed, replayed, failed or made an incident."},
    [METRIC_ANSWERS] = {"lockstep_engine_answers_total",
                        "counter",
                        {"engine", "answer"},
                        "What the engine said to committed outcomes."},
    [METRIC_TRANSITIONS] = {"workflow_state_transition_total",
                            "counter",
                            {"entity", "to_status"},
                            "Transitions committed in the database; every host counts them all."},
    [METRIC_OUTBOX_EVENTS] = {"lockstep_outbox_events_total",
                              "counter",
                              {"target", "status"},
                              "Events that this host brought to an end."},
    [METRIC_OUTBOX_FAILURES] = {"workflow_outbox_publish_failure_total",
                                "counter",
                                {"target"},
                                "Attempts to deliver an event that failed, outages included."},
    [METRIC_OUTBOX_PENDING] = {"workflow_outbox_pending_total",
                               "gauge",
                               {nullptr},
                               "Events that are not finished."},
    [METRIC_OUTBOX_OLDEST] = {"lockstep_outbox_oldest_seconds",
                              "gauge",
                              {nullptr},
                              "For how long the oldest of them has been due."},
    [METRIC_INBOX_PENDING] = {"workflow_inbox_pending_total",
                              "gauge",
                              {nullptr},
                              "Stored events whose handler has yet to succeed."},
    [METRIC_INBOX_DUPLICATES] = {"workflow_inbox_duplicate_total",
                                 "counter",
                                 {"source"},
                                 "Events that had come before."},
    [METRIC_INBOX_REQUESTS] = {"lockstep_inbox_requests_total",
                               "counter",
                               {"route", "code"},
                               "Requests that reached a route."},
    [METRIC_WAITERS] = {"lockstep_waiters", "gauge", {nullptr}, "Callers who wait for a process."},
    [METRIC_MISMATCHES] = {"workflow_reconciliation_mismatch_total",
                           "counter",
                           {"kind"},
                           "Findings that this host opened."},
    [METRIC_FINDINGS_OPEN] = {"lockstep_findings_open",
                              "gauge",
                              {"kind", "severity"},
                              "Findings that were open and not acknowledged at the last pass."},
    [METRIC_PASS_AGE] = {"lockstep_reconciler_pass_age_seconds",
                         "gauge",
                         {nullptr},
                         "Time since any host last finished a pass without a problem."},
    [METRIC_RESTARTS] = {"lockstep_child_restarts_total",
                         "counter",
                         {"role"},
                         "Children that died or hung."},
    [METRIC_JOBS_HELD] = {"lockstep_jobs_held",
                          "gauge",
                          {"job_type"},
                          "Jobs fetched and not yet answered by the engine."},
    [METRIC_BREAKER_OPEN] = {"lockstep_breaker_open",
                             "gauge",
                             {"job_type"},
                             "1 while a job type is held back because its jobs fail alike."},
    [METRIC_DATABASE_UP] = {"lockstep_database_up",
                            "gauge",
                            {nullptr},
                            "1 while the database is reachable, writable and migrated."},
    [METRIC_DATABASE_CONNECTIONS] = {"lockstep_database_connections",
                                     "gauge",
                                     {nullptr},
                                     "Open connections to the database."},
    [METRIC_ENGINE_UP] = {"lockstep_engine_up", "gauge", {"engine"}, "1 while the engine answers."},
};

static const double bounds[] = {1, 2.5, 5, 10, 25, 100, 250, 1000, 5000, 30000, INFINITY};

struct counter {
    char *series;
    double rise;
    bool announced;
};

struct histogram {
    struct counter *buckets[G_N_ELEMENTS(bounds)];
    struct counter *sum, *count;
};

static GPtrArray *counters;

static char *name_series(enum metric metric, const char *suffix, const char *first,
                         const char *second)
{
    const struct metric_family *family = &metric_families[metric];
    const char *values[] = {first, second};
    GString *series = g_string_append(g_string_new(family->name), suffix);

    for (size_t i = 0; i < G_N_ELEMENTS(values) && values[i]; i++) {
        g_autoptr(GString) value = g_string_new(values[i]);

        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "\"", "\\\"", 0);
        g_string_replace(value, "\n", "\\n", 0);
        g_string_append_printf(series, "%c%s=\"%s\"", i ? ',' : '{', family->labels[i], value->str);
    }
    if (first)
        g_string_append_c(series, '}');
    return g_string_free(series, FALSE);
}

char *metrics_series(enum metric metric, const char *first, const char *second)
{
    return name_series(metric, "", first, second);
}

static struct counter *add_series(char *series)
{
    struct counter *counter = g_new0(struct counter, 1);

    if (!counters)
        counters = g_ptr_array_new();
    counter->series = series;
    g_ptr_array_add(counters, counter);
    return counter;
}

struct counter *counter_new(enum metric metric, const char *first, const char *second)
{
    return add_series(metrics_series(metric, first, second));
}

void metrics_count(enum metric metric, const char *first, const char *second, double amount)
{
    static GHashTable *by_series;
    g_autofree char *series = metrics_series(metric, first, second);
    struct counter *counter;

    if (!by_series)
        by_series = g_hash_table_new(g_str_hash, g_str_equal);
    counter = g_hash_table_lookup(by_series, series);
    if (!counter) {
        counter = add_series(g_steal_pointer(&series));
        g_hash_table_insert(by_series, counter->series, counter);
    }
    counter_add(counter, amount);
}

void counter_add(struct counter *counter, double amount)
{
    counter->rise += amount;
}

struct histogram *histogram_new(enum metric metric, const char *label)
{
    struct histogram *histogram = g_new(struct histogram, 1);

    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        g_autofree char *bound = g_strdup_printf("%g", bounds[i]);

        histogram->buckets[i] =
            add_series(name_series(metric, "_bucket", label, isinf(bounds[i]) ? "+Inf" : bound));
    }
    histogram->sum = add_series(name_series(metric, "_sum", label, nullptr));
    histogram->count = add_series(name_series(metric, "_count", label, nullptr));
    return histogram;
}

void histogram_observe(struct histogram *histogram, double value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++)
        counter_add(histogram->buckets[i], value <= bounds[i]);
    counter_add(histogram->sum, value);
    counter_add(histogram->count, 1);
}

json_object *metrics_collect(void)
{
    json_object *rises = json_object_new_object();
    struct counter *counter;

    if (!counters)
        return rises;
    ARRAY_EACH (counter, counters) {
        if (counter->rise > 0 || !counter->announced)
            json_object_object_add(rises, counter->series, json_object_new_double(counter->rise));
        counter->rise = 0;
        counter->announced = true;
    }
    return rises;
}
