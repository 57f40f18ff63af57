/* lockstep-poller: fetches jobs, keeps them locked and reports their outcomes. It has no database.
 */
#include "common/base/log.h"
#include "common/child/child.h"
#include "common/engine/commands.h"
#include "daemons/poller/held.h"
#include "daemons/poller/keys.h"

#include <sysexits.h>

static void start(const struct config *config)
{
    poller.config = config;
    feeds_create();
}

static struct demand *demand_for(const char *type)
{
    struct demand *demand = g_hash_table_lookup(poller.demands, type);

    if (!demand)
        log_fatal(EX_PROTOCOL, "the executor asks for the unknown job type %s", type);
    return demand;
}

static void on_subscription(void *arg, const union message *message)
{
    const struct subscription *subscription = &message->subscription;
    struct demand *demand = demand_for(subscription->type);

    json_object_put(demand->variables);
    demand->variables = json_from(subscription->variables);
    if (demand->variables)
        json_object_array_add(demand->variables, json_object_new_string(TRACE_VARIABLE));
    demand->wants_headers = subscription->wants_headers;
    g_strlcpy(demand->fingerprint, subscription->fingerprint, sizeof demand->fingerprint);
}

static void on_credit(void *arg, const union message *message)
{
    demand_for(message->credit.type)->limit = message->credit.limit;
    poller.total_limit = message->credit.total;
    feeds_soon();
}

static void on_runs_alone(void *arg, const union message *message)
{
    struct held *held = held_at_executor(message->ticket.ticket);

    if (held)
        held->runs_alone = true;
}

static void on_find_key(void *arg, const union message *message)
{
    keys_find(message->ticket.ticket);
}

static void on_outcome(void *arg, const union message *message)
{
    struct held *held = held_at_executor(message->outcome.ticket);

    if (message->outcome.kind < 0 || message->outcome.kind > OUTCOME_RETURNED)
        log_fatal(EX_PROTOCOL, "the executor sent an outcome of an unknown kind");
    if (held)
        held_set_outcome(held, &message->outcome);
}

static void on_resume(void *arg, const union message *message)
{
    held_resume(&message->job);
}

/* A draining executor is not replaced. */
static void drain(void)
{
    if (!child_peer(ROLE_EXECUTOR))
        held_return_waiting();
    feeds_soon();
}

static void executor_left(void)
{
    const struct job_config *job;

    ARRAY_EACH (job, poller.config->jobs)
        demand_for(job->name)->limit = 0;
    held_executor_left();
    if (child_draining())
        drain();
}

static void set_paused(json_object *types)
{
    const struct job_config *job;

    ARRAY_EACH (job, poller.config->jobs)
        demand_for(job->name)->paused = json_flag(types, job->name);
    feeds_soon();
}

static void describe_feed(const struct feed *feed, json_object *state, bool detailed)
{
    const struct topic *topic;

    health_describe(&feed->engine->gate.health,
                    json_section(json_section(state, "engines"), feed->engine->config->name));
    if (!detailed)
        return;
    ARRAY_EACH (topic, feed->topics) {
        json_object *job = json_section(json_section(state, "jobs"), topic->demand->config->name);

        json_set_integer(job, "held", topic->demand->held);
        json_set_string(job, "fetch_problem", topic->problem);
    }
}

static void describe(json_object *state, bool detailed)
{
    const struct feed *feed;

    ARRAY_EACH (feed, poller.feeds)
        describe_feed(feed, state, detailed);
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_POLLER,
        .start = start,
        .peers[ROLE_EXECUTOR].handlers.on = {[MESSAGE_SUBSCRIPTION] = on_subscription,
                                             [MESSAGE_CREDIT] = on_credit,
                                             [MESSAGE_RUNS_ALONE] = on_runs_alone,
                                             [MESSAGE_FIND_KEY] = on_find_key,
                                             [MESSAGE_OUTCOME] = on_outcome,
                                             [MESSAGE_RESUME] = on_resume},
        .peers[ROLE_EXECUTOR].joined = held_executor_joined,
        .peers[ROLE_EXECUTOR].left = executor_left,
        .pause = set_paused,
        .drain = drain,
        .describe = describe,
    };

    return child_main(&role);
}
