/*
 * What the outbox asks of an engine. Each operation answers with a small JSON object of our own,
 * the same for both dialects, as the reply's body.
 */
#pragma once

#include "common/engine/engine.h"

/* A start carries its event's id in this variable, so that its instance can be found again. */
#define START_MARKER "lockstepEventId"

/* And its correlation id in this one, which comes back with each job. */
#define TRACE_VARIABLE "lockstepTraceparent"

/* It must last until the operation is done. */
struct command {
    const char *id;   /* the event's */
    const char *name; /* of the process or the message */
    const char *key;  /* business id, correlation key or task id */
    const char *tenant;
    const char *variables;
    const char *correlation_id;
    int64_t version; /* 0 for the latest */
    const char *start_message;
    const char *correlation_variable;
    int64_t ttl;
    int64_t age;     /* since it was first tried */
    int64_t doubts;  /* how many earlier sends may have arrived */
    int64_t revived; /* how often an operator has had it sent anew */

    const char *instance;  /* the one linked to the business id, or the message's receiver */
    const char *execution; /* the receiver's */
};

typedef void command_operation(struct engine *engine, const struct command *command,
                               engine_done *done, void *arg);

struct commands {
    /* What it says about instances and tasks may be seconds old, so "not found" proves little. */
    bool lags;

    /* VERDICT_LATER to a start means that an instance with its business id runs. */
    bool guards_business_ids;

    /* {"instance", "ended"}, or {} if the engine only took it in. */
    command_operation *start;

    /* Likewise for an earlier send; {"unsure": true} if the engine keeps no trace. */
    command_operation *find_start;

    command_operation *is_running; /* {"running"}, or VERDICT_GONE */
    command_operation *cancel;
    command_operation *complete_task;
    command_operation *task_state; /* {"open"} or {"completed"}, or neither */

    /* An engine that buffers messages has this one. */
    command_operation *publish;

    /* Another has these. Of the sends to one instance, at most one takes effect, however late. */
    command_operation *find_receivers; /* [{"instance", "execution"}], one for each process id */
    command_operation *hand_message;
    command_operation *check_receipt; /* {"received"}, {"listening"} or {"unsure"}, or none */
    command_operation *has_ended;     /* {"ended"}: the key had instances, and none runs */
};

extern const struct commands camunda7_commands, camunda8_commands;
