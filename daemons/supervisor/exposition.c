#include "daemons/supervisor/exposition.h"

/* For each family, {series: sum} in the order of first report, which keeps buckets in order. */
static json_object *families[METRIC_COUNT];
static double totals[METRIC_COUNT];

static void add_to_series(enum metric metric, const char *series, double amount)
{
    json_object *sum;

    if (!families[metric])
        families[metric] = json_object_new_object();
    sum = json_member(families[metric], series);
    if (sum)
        json_object_set_double(sum, json_object_get_double(sum) + amount);
    else
        json_object_object_add(families[metric], series, json_object_new_double(amount));
    totals[metric] += amount;
}

void exposition_add(json_object *rises)
{
    if (!json_object_is_type(rises, json_type_object))
        return;
    json_object_object_foreach (rises, series, rise) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (g_str_has_prefix(series, metric_families[metric].name))
                add_to_series(metric, series, json_object_get_double(rise));
        }
    }
}

void exposition_count(enum metric metric, const char *label, double amount)
{
    g_autofree char *series = metrics_series(metric, label, nullptr);

    add_to_series(metric, series, amount);
}

double exposition_total(enum metric metric)
{
    return totals[metric];
}

static void set_gauge(enum metric metric, const char *label, int64_t value)
{
    exposition_count(metric, label, (double)value);
}

static void read_reconciler_gauges(json_object *reconciler)
{
    json_object *group;

    if (json_member(reconciler, "pass_age_ms"))
        exposition_count(METRIC_PASS_AGE, nullptr,
                         (double)json_integer(reconciler, "pass_age_ms") / SECOND);
    JSON_EACH (group, json_member(reconciler, "findings")) {
        g_autofree char *series = metrics_series(METRIC_FINDINGS_OPEN, json_string(group, "kind"),
                                                 json_string(group, "severity"));

        add_to_series(METRIC_FINDINGS_OPEN, series, (double)json_integer(group, "count"));
    }
}

static void read_gauges(json_object *status)
{
    json_object *database = json_member(status, "database");
    json_object *outbox = json_member(status, "outbox");

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (same(metric_families[metric].type, "gauge"))
            g_clear_pointer(&families[metric], json_object_put);
    }
    set_gauge(METRIC_DATABASE_UP, nullptr, same(json_string(database, "state"), "up"));
    set_gauge(METRIC_DATABASE_CONNECTIONS, nullptr, json_integer(database, "connections"));
    set_gauge(METRIC_INBOX_PENDING, nullptr, json_integer(json_member(status, "inbox"), "pending"));
    set_gauge(METRIC_WAITERS, nullptr, json_integer(json_member(status, "inbox"), "waiters"));
    set_gauge(METRIC_OUTBOX_PENDING, nullptr, json_integer(outbox, "pending"));
    exposition_count(METRIC_OUTBOX_OLDEST, nullptr,
                     (double)json_integer(outbox, "oldest_ms") / SECOND);
    read_reconciler_gauges(json_member(status, "reconciler"));
    json_object_object_foreach (json_member(status, "engines"), name, engine)
        set_gauge(METRIC_ENGINE_UP, name, same(json_string(engine, "state"), "up"));
    json_object_object_foreach (json_member(status, "jobs"), type, job) {
        set_gauge(METRIC_JOBS_HELD, type, json_integer(job, "held"));
        set_gauge(METRIC_BREAKER_OPEN, type, same(json_string(job, "state"), "breaker_open"));
    }
}

char *exposition_render(json_object *status)
{
    GString *text = g_string_new(nullptr);

    read_gauges(status);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_family *family = &metric_families[metric];

        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                               family->name, family->type);
        if (!families[metric])
            continue;
        json_object_object_foreach (families[metric], series, sum)
            g_string_append_printf(text, "%s %.15g\n", series, json_object_get_double(sum));
    }
    return g_string_free(text, FALSE);
}
