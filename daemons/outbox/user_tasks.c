/* Completing user tasks. A task can be completed only once, so a resend does no harm. */
#include "daemons/outbox/delivery.h"

#define LOOK_AGAIN 250

static void finish_gone(struct delivery *delivery, bool completed)
{
    if (completed && delivery->command.doubts > 0)
        delivery_finish(delivery, "delivered", "a reply was lost, and the task is completed");
    else
        delivery_finish(delivery, "late", "the task is not open");
}

static void on_state(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;
    bool lagging = delivery_commands(delivery)->lags && !delivery->trouble &&
                   delivery->command.age < delivery->target->engine->config->settle;
    bool open = reply->verdict == VERDICT_OK && json_flag(reply->body, "open");

    if (reply->verdict != VERDICT_OK && reply->verdict != VERDICT_GONE)
        delivery_unanswered(delivery, reply);
    else if (open && delivery->trouble)
        delivery_fail(delivery, delivery->trouble, delivery->trouble_detail);
    else if (open || (reply->verdict == VERDICT_GONE && lagging))
        delivery_later(delivery, MAX(delivery->command.age / 4, LOOK_AGAIN),
                       "the engine does not show yet how the task ended");
    else
        finish_gone(delivery, json_flag(reply->body, "completed"));
}

static void on_completed(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;

    /* Camunda 7 answers for a task that is gone as it does for a model that fails. */
    if (reply->verdict == VERDICT_FAILED)
        delivery_keep_trouble(delivery, reply);
    if (reply->verdict == VERDICT_OK)
        delivery_finish(delivery, "delivered", nullptr);
    else if (reply->verdict == VERDICT_GONE && delivery->command.doubts == 0)
        finish_gone(delivery, false);
    else if (reply->verdict == VERDICT_GONE || reply->verdict == VERDICT_FAILED)
        delivery_ask(delivery, delivery_commands(delivery)->task_state, on_state);
    else
        delivery_unsent(delivery, reply);
}

void user_task_deliver(struct delivery *delivery)
{
    delivery_write(delivery, delivery_commands(delivery)->complete_task, on_completed);
}
