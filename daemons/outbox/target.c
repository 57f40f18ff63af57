#include "daemons/outbox/target.h"

#include "common/http/client.h"

#define ENGINE_PREFIX "engine:"
#define STRANGER_ROOM 100
#define BROKER_ROOM 4000
#define MOST_BYTES_IN_FLIGHT (32 * MIB)

/* Time for a result to be stored, after the request's own timeout. */
#define STORING (5 * SECOND)

struct outbox outbox;

static GHashTable *by_name;

static struct target *add_target(const char *prefix, const char *name)
{
    struct target *target = g_new0(struct target, 1);

    target->name = g_strconcat(prefix, name, nullptr);
    target->window = STRANGER_ROOM;
    g_ptr_array_add(outbox.targets, target);
    g_hash_table_insert(by_name, target->name, target);
    return target;
}

static int64_t widest_window(const struct target *target)
{
    if (target->engine)
        return target->engine->config->connections;
    if (target->broker)
        return BROKER_ROOM;
    return target->destination ? target->destination->connections : STRANGER_ROOM;
}

static void add_engine(const char *name, struct engine *engine)
{
    struct target *target = add_target(ENGINE_PREFIX, name);

    target->engine = engine;
    target->window = widest_window(target);
    metrics_count(METRIC_OUTBOX_FAILURES, target->name, nullptr, 0);
}

static void add_destination(const struct destination_config *config, callback *ready)
{
    struct target *target = add_target("destination:", config->name);
    const struct broker *broker = broker_for(&config->endpoint);

    target->destination = config;
    if (broker) {
        target->broker = broker->new_publisher(
            &(struct broker_client){
                outbox.config, &config->endpoint, {"destination", config->name}, ready},
            config->timeout);
        g_ptr_array_add(outbox.brokers, target->broker);
    } else {
        target->http = http_client_new(&config->endpoint.transport);
        gate_init(&target->gate, "destination", config->name, ready, nullptr);
    }
    target->window = widest_window(target);
    metrics_count(METRIC_OUTBOX_FAILURES, target->name, nullptr, 0);
}

void targets_create(callback *ready)
{
    const struct destination_config *destination;
    const struct engine_config *config;

    outbox.targets = g_ptr_array_new();
    outbox.brokers = g_ptr_array_new();
    by_name = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (config, outbox.config->engines) {
        struct engine *engine = engine_new(config);

        engine_watch(engine, ready, nullptr);
        add_engine(config->name, engine);
        /* Events that name no engine are for the only one, whatever it is called. */
        if (outbox.config->engines->len == 1 && !same(config->name, DEFAULT_ENGINE))
            add_engine(DEFAULT_ENGINE, engine);
    }
    ARRAY_EACH (destination, outbox.config->destinations)
        add_destination(destination, ready);
}

struct target *target_named(const char *name)
{
    struct target *target = g_hash_table_lookup(by_name, name);

    return target ? target : add_target("", name);
}

bool target_is_known(const struct target *target)
{
    return target->engine || target->destination;
}

struct engine *targets_engine(const char *name)
{
    g_autofree char *full_name = g_strconcat(ENGINE_PREFIX, name, nullptr);
    const struct target *target = g_hash_table_lookup(by_name, full_name);

    return target && target->engine && same(target->engine->config->name, name) ? target->engine
                                                                                : nullptr;
}

/* The event on trial may be one that the receiver always hangs on. */
static bool trial_hangs(const struct target *target)
{
    return target->gate.on_trial && loop_now() - target->gate.trial_began > SECOND / 2 &&
           target->in_flight < widest_window(target);
}

int64_t target_room(const struct target *target)
{
    if (target->engine && !(engine_is_up(target->engine) && engine_admits(target->engine)))
        return 0;
    if (target->bytes_in_flight >= MOST_BYTES_IN_FLIGHT ||
        (target->broker && target->broker->health.state != HEALTH_UP))
        return 0;
    if (target->http && gate_is_shut(&target->gate))
        return gate_admits(&target->gate) || trial_hangs(target);
    return MAX(target->window - target->in_flight, 0);
}

int64_t target_lease(const struct target *target)
{
    /* A send begins within one timeout and ends within another. */
    if (target->engine)
        return 2 * target->engine->config->timeout + target->engine->config->settle;
    return (target->destination ? target->destination->timeout : 0) + STORING;
}

void target_note_success(struct target *target)
{
    target->window = MIN(target->window + 1, widest_window(target));
}

void target_note_setback(struct target *target)
{
    /* A broker has one health for all its partitions, and those that work must go on. */
    if (!target->broker)
        target->window = 1;
}

void target_count(const struct target *target, enum metric metric, const char *second_label)
{
    metrics_count(metric, target_is_known(target) ? target->name : "unknown", second_label, 1);
}
