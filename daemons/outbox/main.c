/* lockstep-outbox: delivers the events that transactions have committed. It runs no user code. */
#include "common/child/child.h"
#include "common/pg/pool.h"
#include "daemons/outbox/round.h"
#include "daemons/outbox/survey.h"
#include "daemons/outbox/target.h"

static void start(const struct config *config)
{
    outbox.config = config;
    round_init();
    survey_init();
    targets_create(round_soon);
    outbox.pool = pg_pool_new(config, "lockstep-outbox", 1, round_resume, nullptr);
    pg_pool_on_notification(outbox.pool, round_soon);
}

static void drain(void)
{
    round_soon(nullptr);
}

static void describe(json_object *state, bool detailed)
{
    const struct target *target;

    pg_pool_describe(outbox.pool, json_section(state, "outbox"));
    survey_describe(json_section(state, "outbox"));
    ARRAY_EACH (target, outbox.targets) {
        if (target->destination)
            health_describe(
                target->broker ? &target->broker->health : &target->gate.health,
                json_section(json_section(state, "destinations"), target->destination->name));
    }
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_OUTBOX, .start = start, .drain = drain, .describe = describe};

    return child_main(&role);
}
