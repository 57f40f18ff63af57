/*
 * Starting and cancelling instances. Neither engine knows a start again, so one that may have
 * arrived is sent again only after the settle time, and after a look that does not find it.
 */
#include "daemons/outbox/delivery.h"

#define LOOK_AGAIN 250

static int64_t settle_time(const struct delivery *delivery)
{
    return delivery->target->engine->config->settle;
}

static bool take_instance(struct delivery *delivery, json_object *found)
{
    if (!json_string(found, "instance"))
        return false;
    json_set_string(delivery->result, "instance", json_string(found, "instance"));
    delivery_link(delivery, delivery->command.id, json_flag(found, "ended") ? "ended" : "active");
    delivery_finish(delivery, "delivered", nullptr);
    return true;
}

static void on_started(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;
    bool taken =
        reply->verdict == VERDICT_LATER && delivery_commands(delivery)->guards_business_ids;
    g_autofree char *reason = nullptr;

    delivery->status = "pending";
    if (reply->verdict == VERDICT_OK && take_instance(delivery, reply->body))
        return;
    if (reply->verdict == VERDICT_OK) {
        delivery->status = "accepted";
        delivery->progress = json_object_new_object();
        json_set_integer(delivery->progress, "accepted_at", delivery->command.age);
        delivery_later(delivery, LOOK_AGAIN, "the engine has taken it, and shows no instance yet");
    } else if (reply->verdict == VERDICT_UNKNOWN || (taken && delivery->command.doubts > 0)) {
        delivery->status = "unknown";
        delivery->command.doubts++;
        target_note_setback(delivery->target);
        target_count(delivery->target, METRIC_OUTBOX_FAILURES, nullptr);
        delivery_later(delivery, settle_time(delivery), reply->summary);
    } else if (taken) {
        delivery_finish(delivery, "skipped", "an instance with this business id still runs");
    } else if (reply->verdict == VERDICT_GONE) {
        reason = g_strdup_printf("the engine has no process %s (%s)", delivery->command.name,
                                 reply->summary);
        delivery_stick(delivery, "dead", reason, reply->detail);
    } else {
        delivery_unsent(delivery, reply);
    }
}

static void send_start(struct delivery *delivery)
{
    delivery_write(delivery, delivery_commands(delivery)->start, on_started);
}

static struct engine *linked_engine(const struct delivery *delivery)
{
    return targets_engine(or_else(json_string(delivery->link, "engine"), ""));
}

static void on_predecessor(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;
    const struct engine *engine = linked_engine(delivery);
    g_autofree char *reason = nullptr;

    if (reply->verdict == VERDICT_OK && json_flag(reply->body, "running")) {
        reason = g_strdup_printf("the instance %s still runs", delivery->command.instance);
        delivery_finish(delivery, "skipped", reason);
    } else if (reply->verdict == VERDICT_GONE && engine->dialect->commands->lags &&
               json_integer(delivery->link, "age") < engine->config->settle) {
        delivery_later(delivery, LOOK_AGAIN, "the engine does not show the earlier instance yet");
    } else if (reply->verdict == VERDICT_OK || reply->verdict == VERDICT_GONE) {
        json_set_string(delivery->result, "ended_link", json_string(delivery->link, "id"));
        send_start(delivery);
    } else {
        delivery_unanswered(delivery, reply);
    }
}

/* The earlier instance may be on another engine, during a migration. */
static void look_at_predecessor(struct delivery *delivery)
{
    struct engine *engine = linked_engine(delivery);

    if (engine && same(json_string(delivery->link, "state"), "active"))
        engine->dialect->commands->is_running(engine, &delivery->command, on_predecessor, delivery);
    else
        send_start(delivery);
}

static void on_searched(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;
    int64_t unseen_for = delivery->command.age - json_integer(delivery->progress, "accepted_at");

    if (reply->verdict != VERDICT_OK)
        delivery_unanswered(delivery, reply);
    else if (take_instance(delivery, reply->body))
        return;
    else if (json_flag(reply->body, "unsure"))
        delivery_stick(delivery, "unknown",
                       "its reply was lost, and the engine keeps no history to look in", nullptr);
    else if (!delivery->progress)
        look_at_predecessor(delivery);
    else if (unseen_for < settle_time(delivery))
        delivery_later(delivery, MAX(unseen_for / 4, LOOK_AGAIN), "no instance shows yet");
    else
        delivery_stick(delivery, "dead", "the message started no instance of this process",
                       nullptr);
}

/* Even a refusal may have come from a gateway that had passed the request on. */
void start_deliver(struct delivery *delivery)
{
    if (delivery->claims > 1)
        delivery_ask(delivery, delivery_commands(delivery)->find_start, on_searched);
    else
        look_at_predecessor(delivery);
}

static void on_cancelled(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;
    bool done_here = reply->verdict == VERDICT_OK || delivery->command.doubts > 0;

    if (reply->verdict != VERDICT_OK && reply->verdict != VERDICT_GONE) {
        delivery_unsent(delivery, reply);
        return;
    }
    json_set_string(delivery->result, "instance", delivery->command.instance);
    delivery_link(delivery, json_string(delivery->link, "id"), done_here ? "cancelled" : "ended");
    if (reply->verdict == VERDICT_OK)
        delivery_finish(delivery, "delivered", nullptr);
    else if (done_here)
        delivery_finish(delivery, "delivered", "a reply was lost, and the instance has ended");
    else if (json_flag(delivery->progress, "withdrew"))
        delivery_finish(delivery, "delivered", "the start had not left");
    else
        delivery_finish(delivery, "late", "the instance had ended");
}

void cancel_deliver(struct delivery *delivery)
{
    struct engine *engine = linked_engine(delivery);
    bool running = same(json_string(delivery->link, "state"), "active");

    if (running && engine)
        engine->dialect->commands->cancel(engine, &delivery->command, on_cancelled, delivery);
    else if (running)
        delivery_stick(delivery, "dead", "its instance is on an engine that the config lacks",
                       nullptr);
    else if (json_flag(delivery->progress, "withdrew"))
        delivery_finish(delivery, "delivered", "the start had not left");
    else if (delivery->link)
        delivery_finish(delivery, "late", "the instance had ended");
    else
        delivery_finish(delivery, "skipped", "no instance is linked to this business id");
}
