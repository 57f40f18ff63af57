#include "common/engine/engine.h"

#include "common/engine/auth.h"
#include "common/engine/camunda7.h"
#include "common/engine/camunda8.h"

#define NEXT_PROBE 50

/* After this long, what comes back may be another version, or another engine. */
#define LONG_ABSENCE (10 * SECOND)

static char *base_url(const char *url, const char *suffix)
{
    GString *base = g_string_new(url);

    while (g_str_has_suffix(base->str, "/"))
        g_string_truncate(base, base->len - 1);
    if (suffix && !g_str_has_suffix(base->str, suffix))
        g_string_append(base, suffix);
    return g_string_free(base, FALSE);
}

static void on_probed(void *arg, const struct engine_reply *reply)
{
    struct engine *engine = arg;

    engine->probed = reply->verdict == VERDICT_OK;
    if (!engine->probed && !timer_running(&engine->gate.pause))
        timer_start(&engine->gate.pause, NEXT_PROBE);
    engine->ready(engine->arg);
}

/* Real work is the better trial; the probe is for when there is none. */
static void end_pause(void *arg)
{
    struct engine *engine = arg;

    if (!engine->ready)
        return;
    if (engine_downtime(engine) > LONG_ABSENCE)
        engine->probed = false;
    engine->ready(engine->arg);
    if (!engine->gate.on_trial && !(engine_is_up(engine) && engine->probed))
        engine->dialect->probe(engine, on_probed, engine);
}

struct engine *engine_new(const struct engine_config *config)
{
    struct engine *engine = g_new0(struct engine, 1);

    engine->config = config;
    engine->dialect = config->type == ENGINE_CAMUNDA8 ? &camunda8 : &camunda7;
    engine->base_url = base_url(config->url, engine->dialect->base_suffix);
    engine->http = http_client_new(&config->transport);
    engine->auth = auth_new(config, engine->http);
    gate_init(&engine->gate, "engine", config->name, end_pause, engine);
    return engine;
}

void engine_watch(struct engine *engine, callback *ready, void *arg)
{
    engine->ready = ready;
    engine->arg = arg;
    timer_start(&engine->gate.pause, 0);
}

bool engine_is_up(const struct engine *engine)
{
    return gate_is_open(&engine->gate);
}

bool engine_admits(const struct engine *engine)
{
    return engine->probed && gate_admits(&engine->gate);
}

int64_t engine_downtime(const struct engine *engine)
{
    return gate_downtime(&engine->gate);
}
