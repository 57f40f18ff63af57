#include "daemons/executor/types.h"

#include "common/base/log.h"
#include "common/child/child.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/service.h"

/* Enough work is queued to bridge a fetch's round trip, and no more. */
#define LOOKAHEAD_MS 100.0
#define MOST_PER_SLOT 64

#define MOST_DISPATCHED 1000

struct executor executor;

static GHashTable *by_name[USES];
static double overall_pace;
static int64_t total_told;
static int64_t service_slots_in_all;

static void on_breaker(void *arg)
{
    dispatch_review(arg);
}

static void add_counters(struct job_type *type)
{
    static const char *const results[] = {"committed", "replayed", "failed", "incident"};
    const char *label = type->config->use == USE_JOB ? type->config->name : type->config->title;
    type->duration = histogram_new(METRIC_TRANSACTION_DURATION, label);
    type->conflicts = counter_new(METRIC_CONFLICTS, label, nullptr);
    type->deadlocks = counter_new(METRIC_DEADLOCKS, label, nullptr);
    type->replays = counter_new(METRIC_REPLAYS, label, nullptr);
    for (int result = 0; result < RESULT_KINDS; result++)
        type->results[result] = counter_new(METRIC_JOBS, label, results[result]);
}

static struct job_type *type_new(const struct job_config *config)
{
    struct job_type *type = g_new0(struct job_type, 1);

    type->config = config;
    type->origin = config->route ? type_find(USE_JOB, config->name) : type;
    text_number(type->timeout, config->timeout);
    breaker_init(&type->breaker, config, on_breaker, type);
    if (config->kind == HANDLER_ROUTED)
        type->routes = g_hash_table_new(g_str_hash, g_str_equal);
    if (config->kind == HANDLER_HTTP || config->kind == HANDLER_EXEC) {
        type->service = service_new(type);
        service_slots_in_all += type->service->slots;
    }
    if (!config->route)
        add_counters(type);
    return type;
}

void types_create(void)
{
    const struct job_config *config;

    executor.types = g_ptr_array_new();
    for (enum handler_use use = 0; use < USES; use++)
        by_name[use] = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (config, executor.config->handlers) {
        struct job_type *type = type_new(config);

        g_ptr_array_add(executor.types, type);
        g_hash_table_insert(config->route ? type->origin->routes : by_name[config->use],
                            (char *)or_else(config->route, config->name), type);
    }
}

struct job_type *type_find(enum handler_use use, const char *name)
{
    return g_hash_table_lookup(by_name[use], name);
}

int64_t type_slots(const struct job_type *type)
{
    int64_t pool = executor.config->database.pool;

    if (type->breaker.state != BREAKER_CLOSED)
        return 1;
    return type->config->concurrency && !type->service ? MIN(type->config->concurrency, pool)
                                                       : pool;
}

bool type_refuses(const struct job_type *type)
{
    /* A command has a caller waiting, and no engine or table to go back to. */
    return (child_draining() && type->config->use != USE_COMMAND) || pg_pool_down(executor.pool) ||
           type->problem || type->breaker.state == BREAKER_OPEN || service_rests(type->service);
}

static int64_t credit_for(int64_t slots, double pace)
{
    double per_slot = pace > 0 ? MIN(1 + LOOKAHEAD_MS / pace, MOST_PER_SLOT) : 1;

    return (int64_t)((double)slots * per_slot);
}

bool type_may_defer(const struct job_type *type)
{
    return type->may_defer || type->config->kind == HANDLER_DISPATCH;
}

int64_t type_room_outside(const struct job_type *type)
{
    int64_t most = type->config->max_pending;

    if (!most && type->config->kind == HANDLER_DISPATCH)
        most = MOST_DISPATCHED;
    if (!most || !type_may_defer(type))
        return INT32_MAX;
    return type->out_is_counted ? MAX(most - type->out, 0) : 0;
}

int64_t type_limit(const struct job_type *type)
{
    if (type_refuses(type) || !type->signature)
        return 0;
    if (type->breaker.state != BREAKER_CLOSED || service_is_down(type->service))
        return 1;
    /* The poller waits until a quarter of the credit is free, and no slot should. */
    if (type->service)
        return credit_for(type->service->slots, type->service->pace) + type->service->slots / 3;
    return MIN(credit_for(type_slots(type), type->pace), type_room_outside(type));
}

static int64_t credit_limit(const struct job_type *type)
{
    GHashTableIter routes;
    int64_t sum = 0;
    void *route;

    if (!type->routes)
        return type_limit(type);
    g_hash_table_iter_init(&routes, type->routes);
    while (type->fingerprint && g_hash_table_iter_next(&routes, nullptr, &route))
        sum += type_limit(route);
    return sum;
}

static bool differs_much(int64_t now, int64_t told)
{
    return ABS(now - told) * 8 > told;
}

void type_tell_credit(struct job_type *type)
{
    struct credit credit = {type->config->name, credit_limit(type->origin),
                            credit_for(executor.config->database.pool, overall_pace) +
                                2 * service_slots_in_all};

    type = type->origin;

    if (type->config->use != USE_JOB)
        return;
    if (!differs_much(credit.limit, type->limit_told) && !differs_much(credit.total, total_told))
        return;
    type->limit_told = credit.limit;
    total_told = credit.total;
    channel_send(child_peer(ROLE_POLLER), MESSAGE_CREDIT, &credit);
}

static void tell_subscription(const struct job_type *type)
{
    if (type->fingerprint && type->config->use == USE_JOB)
        channel_send(child_peer(ROLE_POLLER), MESSAGE_SUBSCRIPTION,
                     &(struct subscription){type->config->name, type->variables, type->fingerprint,
                                            type->wants_headers});
}

void types_introduce(void)
{
    struct job_type *type;

    total_told = 0;
    ARRAY_EACH (type, executor.types) {
        type->limit_told = 0;
        tell_subscription(type);
        type_tell_credit(type);
    }
}

/* All that any of its handlers names; NULL for every variable. */
static json_object *variables_of_routes(const struct job_type *origin)
{
    json_object *names = json_object_new_array();
    const struct job_type *type;

    ARRAY_EACH (type, executor.types) {
        if (type->origin == origin && type != origin && type->signature &&
            !signature_add_variables(type->signature, names)) {
            json_object_put(names);
            return nullptr;
        }
    }
    return names;
}

static void subscribe(struct job_type *type)
{
    g_autoptr(json_object) names =
        type->routes ? variables_of_routes(type) : signature_variables(type->signature);
    bool wants_headers = type->routes || type->signature->wants_context;
    g_autofree char *wanted = g_strdup_printf("%s %d", json_text(names), wants_headers);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, wanted, -1);

    type->wants_headers = wants_headers;

    digest[16] = '\0';
    replace_text(&type->variables, names ? json_text(names) : nullptr);
    replace_text(&type->fingerprint, digest);
    tell_subscription(type);
}

void type_set_function(struct job_type *type, const char *digest, const char *description)
{
    g_autoptr(GError) error = nullptr;

    if (same(type->digest, digest))
        return;
    replace_text(&type->digest, digest);
    signature_free(type->signature);
    type->signature = signature_new(type->config, description, &error);
    replace_text(&type->problem, error ? error->message : nullptr);
    if (error) {
        log_event(LOG_ERR, "handler_unusable", "type", type->config->name, "reason", type->problem);
    } else {
        log_event(type->revision ? LOG_INFO : LOG_DEBUG, "handler_read", "type", type->config->name,
                  "function", type->signature->name);
        subscribe(type->origin);
    }
    type->may_defer = type->signature && json_flag(type->signature->description, "may_defer");
    if (type_may_defer(type))
        deferrals_look();
    type->revision++;
    breaker_close(&type->breaker);
    dispatch_review(type);
}

void pace_note(double *pace, double sample)
{
    *pace = *pace > 0 ? *pace + (sample - *pace) / 16 : sample;
}

void type_observe(struct job_type *type, double milliseconds)
{
    histogram_observe(type->origin->duration, milliseconds);
    pace_note(&type->pace, milliseconds);
    pace_note(&overall_pace, milliseconds);
    type_tell_credit(type);
}

void type_describe(const struct job_type *type, json_object *into)
{
    g_autofree char *alike = nullptr;
    const char *state = "active", *detail = "";

    if (!pg_pool_up(executor.pool) || !type->digest) {
        state = "waiting";
        detail = "for the database";
    } else if (type->problem) {
        state = "blocked";
        detail = type->problem;
    } else if (type->breaker.state != BREAKER_CLOSED) {
        state = "breaker_open";
        detail = alike = g_strdup_printf("its jobs fail with SQLSTATE %s", type->breaker.sqlstate);
    } else if (service_is_down(type->service)) {
        state = "waiting";
        detail = alike =
            g_strconcat("for its handler: ", type->service->gate.health.detail, nullptr);
    }
    json_set_string(into, "state", state);
    json_set_string(into, "detail", detail);
    json_set_integer(into, "queued",
                     type->queue.length + (type->service ? type->service->waiting.length : 0));
    json_set_integer(into, "running", type->running + (type->service ? type->service->busy : 0));
}
