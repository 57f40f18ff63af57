/* lockstep-reconciler: watches the engines, and records what it sees. */
#include "common/child/child.h"
#include "daemons/reconciler/pass.h"
#include "daemons/reconciler/reconciler.h"
#include "daemons/reconciler/turn.h"
#include "daemons/reconciler/waiters.h"

/* A pass takes one at a time, which leaves the other to waiting callers and to its lease. */
#define CONNECTIONS 2

struct reconciler reconciler;

static struct timer pump;

void reconciler_wake(void *arg)
{
    timer_soon(&pump);
}

struct engine *reconciler_engine(const char *name)
{
    struct engine *engine;

    ARRAY_EACH (engine, reconciler.engines) {
        if (same(name, engine->config->name) ||
            (reconciler.engines->len == 1 && same(name, DEFAULT_ENGINE)))
            return engine;
    }
    return nullptr;
}

static void work(void *arg)
{
    turn_work();
    if (child_draining())
        return;
    waiters_work();
    pass_work();
}

static void start(const struct config *config)
{
    const struct engine_config *engine;

    reconciler = (struct reconciler){config, .engines = g_ptr_array_new()};
    ARRAY_EACH (engine, config->engines)
        g_ptr_array_add(reconciler.engines, engine_new(engine));
    timer_init(&pump, work, nullptr);
    turn_init();
    pass_init(turn_soon);
    waiters_init();
    reconciler.pool =
        pg_pool_new(config, "lockstep-reconciler", CONNECTIONS, reconciler_wake, nullptr);
}

static void describe(json_object *state, bool detailed)
{
    /* The supervisor adds up its children's numbers, and a successor reports the same ones. */
    if (!child_draining())
        turn_describe(json_section(state, "reconciler"));
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_RECONCILER, .start = start, .drain = turn_drain, .describe = describe};

    return child_main(&role);
}
