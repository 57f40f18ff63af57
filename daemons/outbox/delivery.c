#include "daemons/outbox/delivery.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/http/trace.h"
#include "daemons/outbox/round.h"

#define LONGEST_DETAIL 4000
#define FIRST_PUT_OFF 20
#define LONGEST_PUT_OFF (10 * SECOND)

static void read_command(struct delivery *delivery)
{
    json_object *facts = delivery->facts, *options = json_member(facts, "options");
    const struct engine *engine = delivery->target->engine;

    delivery->command = (struct command){
        .id = delivery->claim[CLAIM_ID],
        .name = delivery->claim[CLAIM_NAME],
        .key = delivery->claim[CLAIM_KEY],
        .tenant = or_else(json_string(facts, "tenant"), engine ? engine->config->tenant : nullptr),
        .variables = delivery->payload,
        .correlation_id = traceparent_checked(delivery->claim[CLAIM_CORRELATION_ID]),
        .version = json_integer(options, "version"),
        .start_message = json_string(options, "message"),
        .correlation_variable = json_string(options, "variable"),
        .ttl = json_integer(facts, "ttl"),
        .age = json_integer(facts, "age"),
        .doubts = json_integer(facts, "doubts"),
        .revived = json_integer(options, "revived"),
        .instance = json_string(delivery->link, "instance"),
    };
}

/* In a URL's path these would lead somewhere else. */
static bool has_dot_name(const struct delivery *delivery)
{
    const struct command *command = &delivery->command;
    const char *names[] = {or_else(command->name, command->key), command->tenant};

    for (size_t i = 0; delivery->target->engine && i < G_N_ELEMENTS(names); i++) {
        if (same(names[i], ".") || same(names[i], ".."))
            return true;
    }
    return false;
}

static void deliver(struct delivery *delivery)
{
    static const struct {
        const char *kind;
        void (*deliver)(struct delivery *);
    } kinds[] = {{"start", start_deliver},
                 {"cancel", cancel_deliver},
                 {"message", message_deliver},
                 {"user_task", user_task_deliver},
                 {"publish", publication_deliver}};
    g_autofree char *section = nullptr, *reason = nullptr;

    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && target_is_known(delivery->target); i++) {
        if (same(kinds[i].kind, delivery->claim[CLAIM_KIND])) {
            kinds[i].deliver(delivery);
            return;
        }
    }
    section = g_strdup(delivery->target->name);
    section[strcspn(section, ":")] = ' ';
    reason = g_strdup_printf("the config has no [%s] that takes this event", section);
    delivery_stick(delivery, "dead", reason, nullptr);
}

static struct delivery *delivery_new(const PGresult *claims, int row)
{
    struct delivery *delivery;
    size_t size = sizeof *delivery;
    char *end;

    for (int column = 0; column < CLAIM_FACTS; column++)
        size += (size_t)PQgetlength(claims, row, column) + 1;
    delivery = g_malloc0(size);
    end = delivery->texts;
    for (int column = 0; column < CLAIM_FACTS; column++) {
        if (!PQgetisnull(claims, row, column)) {
            delivery->claim[column] = end;
            end = g_stpcpy(end, PQgetvalue(claims, row, column)) + 1;
        }
    }
    return delivery;
}

void delivery_begin(struct target *target, const PGresult *claims, int row)
{
    struct delivery *delivery = delivery_new(claims, row);

    delivery->target = target;
    delivery->facts = json_from(pg_value(claims, row, CLAIM_FACTS));
    delivery->payload = delivery->claim[CLAIM_PAYLOAD];
    delivery->status = delivery->claim[CLAIM_STATUS];
    delivery->claims = pg_integer(claims, row, CLAIM_CLAIMS);
    delivery->attempts = pg_integer(claims, row, CLAIM_ATTEMPTS);
    delivery->send_by = loop_now() + (target->engine ? target->engine->config->timeout : 0);
    delivery->link = json_member(delivery->facts, "link");
    delivery->progress = json_object_get(json_member(delivery->facts, "progress"));
    delivery->result = json_object_new_object();
    read_command(delivery);
    target->in_flight++;
    target->bytes_in_flight += (int64_t)strlen(delivery->payload);
    outbox.in_flight++;
    if (has_dot_name(delivery))
        delivery_stick(delivery, "dead", "a name or an id cannot be \".\" or \"..\"", nullptr);
    else
        deliver(delivery);
}

void delivery_note_expired(const struct target *target, json_object *facts)
{
    log_event(LOG_WARNING, "event_expired", "kind", "message", "target", target->name, "name",
              json_string(facts, "name"), "business_id", json_string(facts, "business_id"), "id",
              json_string(facts, "id"));
    target_count(target, METRIC_OUTBOX_EVENTS, "expired");
}

const struct commands *delivery_commands(const struct delivery *delivery)
{
    return delivery->target->engine->dialect->commands;
}

void delivery_ask(struct delivery *delivery, command_operation *operation, engine_done *done)
{
    operation(delivery->target->engine, &delivery->command, done, delivery);
}

void delivery_write(struct delivery *delivery, command_operation *operation, engine_done *done)
{
    if (loop_now() > delivery->send_by)
        delivery_put_off(delivery, "the engine was too slow to answer a look-up", 0);
    else
        delivery_ask(delivery, operation, done);
}

void delivery_link(struct delivery *delivery, const char *event_id, const char *state)
{
    json_set_string(delivery->result, "link", event_id);
    json_set_string(delivery->result, "state", state);
}

static void log_delivery(const struct delivery *delivery, int priority, const char *event,
                         const char *reason)
{
    log_event(priority, event, "kind", delivery->claim[CLAIM_KIND], "target",
              delivery->target->name, "name", delivery->command.name, "business_id",
              delivery->claim[CLAIM_BUSINESS_ID], "instance",
              json_string(delivery->result, "instance"), "id", delivery->command.id,
              "correlation_id", delivery->command.correlation_id, "reason", reason);
}

static void delivery_free(struct delivery *delivery)
{
    delivery->target->in_flight--;
    delivery->target->bytes_in_flight -= (int64_t)strlen(delivery->payload);
    outbox.in_flight--;
    json_object_put(delivery->facts);
    json_object_put(delivery->result);
    json_object_put(delivery->progress);
    g_free(delivery->trouble);
    g_free(delivery->trouble_detail);
    g_free(delivery);
}

static void end_claim(struct delivery *delivery, const char *reason, const char *detail)
{
    g_autofree char *text = reason ? g_strjoin(": ", reason, detail, nullptr) : nullptr;
    g_autofree char *cut = text ? text_cut(text, LONGEST_DETAIL) : nullptr;
    json_object *result = delivery->result;

    json_set_string(result, "key", delivery->claim[CLAIM_KEY]);
    json_set_string(result, "siding", delivery->claim[CLAIM_SIDING]);
    json_set_string(result, "position", delivery->claim[CLAIM_POSITION]);
    json_set_integer(result, "claims", delivery->claims);
    json_set_integer(result, "attempts", delivery->attempts);
    json_set_string(result, "target", delivery->target->name);
    json_set_string(result, "status", delivery->status);
    json_set_string(result, "detail", cut);
    json_set_integer(result, "doubts", delivery->command.doubts);
    json_object_object_add(result, "progress", json_object_get(delivery->progress));
    round_add_result(json_object_get(result));
    delivery_free(delivery);
}

static void announce(struct delivery *delivery, int priority, const char *status,
                     const char *reason)
{
    g_autofree char *event = g_strconcat("event_", status, nullptr);

    delivery->status = status;
    log_delivery(delivery, priority, event, reason);
    target_count(delivery->target, METRIC_OUTBOX_EVENTS, status);
    target_note_success(delivery->target);
}

void delivery_finish(struct delivery *delivery, const char *status, const char *reason)
{
    bool good = same(status, "delivered") || same(status, "accepted");
    const char *address = delivery->claim[CLAIM_ADDRESS];

    announce(delivery, good ? LOG_INFO : LOG_WARNING, status, reason);
    if (good && address) {
        round_add_delivered(address, delivery->claim[CLAIM_POSITION]);
        delivery_free(delivery);
        return;
    }
    json_set_flag(delivery->result, "final", true);
    end_claim(delivery, reason, nullptr);
}

void delivery_stick(struct delivery *delivery, const char *status, const char *reason,
                    const char *detail)
{
    announce(delivery, LOG_ERR, status, reason);
    target_count(delivery->target, METRIC_OUTBOX_FAILURES, nullptr);
    end_claim(delivery, reason, detail);
}

void delivery_later(struct delivery *delivery, int64_t delay, const char *reason)
{
    json_set_integer(delivery->result, "delay", delay);
    end_claim(delivery, reason, nullptr);
}

void delivery_fail(struct delivery *delivery, const char *reason, const char *detail)
{
    const struct outbox_config *config = &outbox.config->outbox;
    int64_t attempts = ++delivery->attempts;

    if (attempts >= config->retries) {
        delivery_stick(delivery, "dead", reason, detail);
        return;
    }
    log_delivery(delivery, LOG_WARNING, "event_failed", reason);
    target_count(delivery->target, METRIC_OUTBOX_FAILURES, nullptr);
    json_set_integer(delivery->result, "delay",
                     backoff_delay(config->backoff, config->backoff_max, attempts));
    end_claim(delivery, reason, detail);
}

void delivery_put_off(struct delivery *delivery, const char *reason, int64_t least)
{
    /* The count of claims is no use here: a waiting message has many. */
    int64_t delay = CLAMP(delivery->command.age / 4, FIRST_PUT_OFF, LONGEST_PUT_OFF);

    log_delivery(delivery, LOG_DEBUG, "event_put_off", reason);
    target_count(delivery->target, METRIC_OUTBOX_FAILURES, nullptr);
    target_note_setback(delivery->target);
    delivery_later(delivery, MAX(backoff_delay(delay, 0, 1), least), reason);
}

void delivery_unanswered(struct delivery *delivery, const struct engine_reply *reply)
{
    if (reply->forbidden)
        delivery_unsent(delivery, reply);
    else if (reply->verdict == VERDICT_REFUSED || reply->verdict == VERDICT_GONE)
        delivery_fail(delivery, reply->summary, reply->detail);
    else
        delivery_put_off(delivery, reply->summary, 0);
}

void delivery_keep_trouble(struct delivery *delivery, const struct engine_reply *reply)
{
    delivery->trouble = g_strdup(reply->summary);
    delivery->trouble_detail = g_strdup(reply->detail);
}

static void on_probed(void *arg, const struct engine_reply *reply)
{
    struct delivery *delivery = arg;

    if (reply->verdict == VERDICT_OK)
        delivery_fail(delivery, delivery->trouble, delivery->trouble_detail);
    else
        delivery_put_off(delivery, delivery->trouble, 0);
}

void delivery_unsent(struct delivery *delivery, const struct engine_reply *reply)
{
    struct engine *engine = delivery->target->engine;

    delivery->command.doubts += reply->verdict == VERDICT_UNKNOWN;
    if (reply->verdict == VERDICT_REFUSED || reply->verdict == VERDICT_GONE) {
        delivery_stick(delivery, "dead", reply->summary, reply->detail);
    } else if (reply->verdict == VERDICT_FAILED || reply->verdict == VERDICT_LATER ||
               reply->forbidden) {
        /* It is the event's own failure only if the engine is otherwise well. */
        delivery_keep_trouble(delivery, reply);
        engine->dialect->probe(engine, on_probed, delivery);
    } else {
        delivery_put_off(delivery, reply->summary, 0);
    }
}
