/* An event that this daemon has claimed, and the ways in which a claim ends. */
#pragma once

#include "common/engine/commands.h"
#include "common/pg/connect.h"
#include "daemons/outbox/target.h"

/* The columns of lockstep.claim. */
enum claim_column {
    CLAIM_TARGET,
    CLAIM_ADDRESS,
    CLAIM_POSITION,
    CLAIM_ID,
    CLAIM_KEY,
    CLAIM_SIDING,
    CLAIM_KIND,
    CLAIM_NAME,
    CLAIM_BUSINESS_ID,
    CLAIM_CORRELATION_ID,
    CLAIM_STATUS,
    CLAIM_CLAIMS,
    CLAIM_ATTEMPTS,
    CLAIM_PAYLOAD,
    CLAIM_FACTS
};

struct delivery {
    struct target *target;
    const char *claim[CLAIM_FACTS];
    json_object *facts; /* may be NULL */
    const char *payload;
    struct command command;
    const char *status;
    int64_t claims, attempts;
    int64_t send_by;
    json_object *link;     /* the instance that the business id last had, or NULL */
    json_object *progress; /* stored with the event, for its next claim */
    json_object *result;
    unsigned era;
    char *trouble, *trouble_detail;
    char texts[]; /* of the claim */
};

/* Sets about sending it. */
void delivery_begin(struct target *target, const PGresult *claims, int row);

/* For a message that a round found expired behind others, and that was never claimed. */
void delivery_note_expired(const struct target *target, json_object *facts);

/* Runs one operation. `writes` are held back once the lease is too far gone. */
void delivery_ask(struct delivery *delivery, command_operation *operation, engine_done *done);
void delivery_write(struct delivery *delivery, command_operation *operation, engine_done *done);

const struct commands *delivery_commands(const struct delivery *delivery);

/* Keeps a failure's words while another question decides whose fault it was. */
void delivery_keep_trouble(struct delivery *delivery, const struct engine_reply *reply);

/* Notes, for the link table, what is now known of an instance. */
void delivery_link(struct delivery *delivery, const char *event_id, const char *state);

/*
 * Each of the following ends the claim and frees the delivery. A reason is also logged, so it
 * holds no business data; a detail is only stored.
 */
void delivery_finish(struct delivery *delivery, const char *status, const char *reason);
void delivery_later(struct delivery *delivery, int64_t delay, const char *reason);

/* It blocks its lane until an operator acts. */
void delivery_stick(struct delivery *delivery, const char *status, const char *reason,
                    const char *detail);

/* Spends an attempt; after the last it is dead. */
void delivery_fail(struct delivery *delivery, const char *reason, const char *detail);

/* The target is away, or a reply was lost: try again, and spend nothing. */
void delivery_put_off(struct delivery *delivery, const char *reason, int64_t least);

/* For a reply that is not VERDICT_OK, to a question or to a write. */
void delivery_unanswered(struct delivery *delivery, const struct engine_reply *reply);
void delivery_unsent(struct delivery *delivery, const struct engine_reply *reply);

/* One for each kind of event. */
void start_deliver(struct delivery *delivery);
void cancel_deliver(struct delivery *delivery);
void message_deliver(struct delivery *delivery);
void user_task_deliver(struct delivery *delivery);
void publication_deliver(struct delivery *delivery);

void webhook_send(struct delivery *delivery, const char *idempotency_key);
