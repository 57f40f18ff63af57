/*
 * Messages. An engine that buffers them is given each with its id. For one that does not, the
 * outbox is the buffer: it looks for receivers, stores them, and then sends to one per claim.
 */
#include "daemons/outbox/delivery.h"

#define SOONEST_LOOK 100
#define LATEST_LOOK (10 * SECOND)

/* For all parked messages together, so that they leave room for new events. */
#define MOST_LOOKS_A_SECOND 100

static void on_published(void *arg, const struct engine_reply *reply)
{
    if (reply->verdict == VERDICT_OK)
        delivery_finish(arg, "accepted", nullptr);
    else
        delivery_unsent(arg, reply);
}

static void publish(struct delivery *delivery)
{
    if (delivery->command.ttl > 0)
        delivery_write(delivery, delivery_commands(delivery)->publish, on_published);
    else if (delivery->command.doubts > 0)
        delivery_finish(delivery, "unknown", "its reply was lost, and its ttl is over");
    else
        delivery_finish(delivery, "expired", "its ttl was over before the engine took it");
}

/* The longer it has waited, the less often it looks. */
static void park(struct delivery *delivery)
{
    int64_t delay = CLAMP(delivery->command.age / 10, SOONEST_LOOK, LATEST_LOOK);

    delay = MAX(delay, delivery->target->parked * SECOND / MOST_LOOKS_A_SECOND);
    delivery->status = "waiting";
    target_note_success(delivery->target);
    delivery_later(delivery, CLAMP(delivery->command.ttl, 0, delay), "no receiver yet");
}

static void next_receiver(struct delivery *delivery, bool received)
{
    json_object *progress = delivery->progress, *receivers = json_member(progress, "receivers");

    if (received)
        json_set_string(progress, "reached", delivery->command.instance);
    json_object_array_del_idx(receivers, 0, 1);
    delivery->command.instance = delivery->command.execution = nullptr;
    if (json_length(receivers) > 0) {
        delivery_later(delivery, 0, nullptr);
    } else if (json_string(progress, "reached")) {
        json_set_string(delivery->result, "instance", json_string(progress, "reached"));
        delivery_finish(delivery, "delivered", nullptr);
    } else {
        park(delivery);
    }
}

static void on_receipt(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;

    /* An engine whose database went away at the commit also reports a failure. */
    delivery->command.doubts += reply->verdict != VERDICT_OK;
    if (reply->verdict != VERDICT_OK)
        delivery_unanswered(delivery, reply);
    else if (json_flag(reply->body, "listening"))
        delivery_fail(delivery, delivery->trouble, delivery->trouble_detail);
    else if (json_flag(reply->body, "unsure") && delivery->command.doubts > 0)
        delivery_finish(delivery, "unknown",
                        "its reply was lost, and its receiver has ended and left no history");
    else
        next_receiver(delivery, json_flag(reply->body, "received"));
}

/* The engine gives one error for a receiver that has moved on, a resend and a failing model. */
static void on_handed(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;

    if (reply->verdict == VERDICT_OK) {
        next_receiver(delivery, true);
    } else if (reply->verdict == VERDICT_FAILED || reply->verdict == VERDICT_LATER) {
        delivery_keep_trouble(delivery, reply);
        delivery_ask(delivery, delivery_commands(delivery)->check_receipt, on_receipt);
    } else {
        delivery_unsent(delivery, reply);
    }
}

static void on_receivers(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;

    if (reply->verdict != VERDICT_OK) {
        delivery_unanswered(delivery, reply);
    } else if (json_length(reply->body) == 0) {
        park(delivery);
    } else {
        json_object_put(delivery->progress);
        delivery->progress = json_object_new_object();
        json_object_object_add(delivery->progress, "receivers", json_object_get(reply->body));
        delivery_later(delivery, 0, nullptr);
    }
}

static void on_expired(void *arg, const struct engine_reply *reply)
{
    if (reply->verdict == VERDICT_OK && json_flag(reply->body, "ended"))
        delivery_finish(arg, "late", "its instance had ended");
    else
        delivery_finish(arg, "expired", "nothing waited for it within its ttl");
}

void message_deliver(struct delivery *delivery)
{
    const struct commands *commands = delivery_commands(delivery);
    json_object *receiver = json_item(json_member(delivery->progress, "receivers"), 0);
    bool begun = delivery->command.doubts > 0 || json_string(delivery->progress, "reached");

    if (commands->publish) {
        publish(delivery);
    } else if (receiver && (begun || delivery->command.ttl > 0)) {
        delivery->command.instance = json_string(receiver, "instance");
        delivery->command.execution = json_string(receiver, "execution");
        delivery_write(delivery, commands->hand_message, on_handed);
    } else if (delivery->command.ttl > 0) {
        delivery_ask(delivery, commands->find_receivers, on_receivers);
    } else {
        delivery_ask(delivery, commands->has_ended, on_expired);
    }
}
