#include "common/engine/engine.h"

#include "common/base/backoff.h"
#include "common/engine/auth.h"
#include "common/engine/camunda7.h"
#include "common/engine/camunda8.h"
#include "common/engine/request.h"

#define FIRST_PAUSE 50
#define LONGEST_PAUSE (4 * SECOND)
#define MOST_SETBACKS 8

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

struct engine *engine_new(const struct engine_config *config)
{
    struct engine *engine = g_new0(struct engine, 1);

    engine->config = config;
    engine->dialect = config->type == ENGINE_CAMUNDA8 ? &camunda8 : &camunda7;
    engine->base_url = base_url(config->url, engine->dialect->base_suffix);
    engine->http = http_client_new(&(struct http_settings){
        config->ca_file, config->cert_file, config->key_file, config->key_password, config->proxy});
    engine->auth = auth_new(config, engine->http);
    engine->health = (struct health){.kind = "engine", .name = config->name};
    engine->down_since = loop_now();
    return engine;
}

static void on_probed(void *arg, const struct engine_reply *reply)
{
    struct engine *engine = arg;

    engine->probed = reply->verdict == VERDICT_OK;
    if (!engine->probed && !timer_running(&engine->pause))
        timer_start(&engine->pause, FIRST_PAUSE);
    engine->ready(engine->arg);
}

/* Real work is the better trial; the probe is for when there is none. */
static void end_pause(void *arg)
{
    struct engine *engine = arg;

    engine->ready(engine->arg);
    if (!engine->on_trial && !(engine_is_up(engine) && engine->probed))
        engine->dialect->probe(engine, on_probed, engine);
}

void engine_watch(struct engine *engine, callback *ready, void *arg)
{
    engine->ready = ready;
    engine->arg = arg;
    timer_init(&engine->pause, end_pause, engine);
    timer_start(&engine->pause, 0);
}

bool engine_is_up(const struct engine *engine)
{
    return engine->health.state == HEALTH_UP;
}

bool engine_admits(const struct engine *engine)
{
    return engine->probed &&
           (engine_is_up(engine) || (!engine->on_trial && !timer_running(&engine->pause)));
}

int64_t engine_downtime(const struct engine *engine)
{
    return engine_is_up(engine) ? 0 : loop_now() - engine->down_since;
}

unsigned engine_note_request(struct engine *engine)
{
    engine->on_trial = !engine_is_up(engine);
    return engine->era;
}

void engine_note_success(struct engine *engine, unsigned era)
{
    if (!engine->ready || era != engine->era)
        return;
    /* Step by step, so that an engine which lets only some requests through is still spared. */
    engine->setbacks -= engine->setbacks > 0;
    if (engine_is_up(engine))
        return;
    engine->on_trial = false;
    timer_start(&engine->pause, 0);
    health_set(&engine->health, HEALTH_UP, NULL);
}

void engine_note_setback(struct engine *engine, unsigned era, enum health_state state,
                         const char *reason)
{
    if (!engine->ready || era != engine->era)
        return;
    if (engine_is_up(engine))
        engine->down_since = loop_now();
    health_set(&engine->health, state, reason);
    if (engine_downtime(engine) > LONG_ABSENCE)
        engine->probed = false;
    engine->era++;
    engine->on_trial = false;
    engine->setbacks = MIN(engine->setbacks + 1, MOST_SETBACKS);
    timer_start(&engine->pause, backoff_delay(FIRST_PAUSE, LONGEST_PAUSE, engine->setbacks));
}
