/*
 * Every message that Lockstep's programs exchange. Each is a flat struct of integers and
 * strings; a string may be NULL unless messages.c marks it as required.
 */
#pragma once

#include "common/base/base.h"

#include <msgpack.h>

/* Raise this with any change to a message, or to the settings that a child is told. */
#define FRAME_VERSION 1

/* A job's variables, in or out, as JSON text. */
#define LARGEST_VARIABLES (16 * MIB)
#define LARGEST_FRAME (2 * LARGEST_VARIABLES)

enum message_type {
    MESSAGE_HELLO, /* first, in both directions; its form never changes */

    MESSAGE_CONFIG, /* supervisor to child */
    MESSAGE_PAUSED,
    MESSAGE_PING,
    MESSAGE_DRAIN,
    MESSAGE_REPORT, /* child to supervisor */

    MESSAGE_EVENTS, /* inbox to executor: some were stored. Commands go as jobs. */

    MESSAGE_JOB, /* poller to executor */
    MESSAGE_CANCEL,
    MESSAGE_KEY,
    MESSAGE_ANSWER,
    MESSAGE_UNRESUMED,
    MESSAGE_SUBSCRIPTION, /* executor to poller */
    MESSAGE_CREDIT,
    MESSAGE_RUNS_ALONE,
    MESSAGE_FIND_KEY,
    MESSAGE_OUTCOME,
    MESSAGE_RESUME, /* a deferred job: renew its lock, and send it as any other */

    MESSAGE_REQUEST, /* lockstepctl to supervisor */
    MESSAGE_REPLY,

    MESSAGE_TYPES,
};

struct hello {
    int64_t version;
};

/* CONFIG: the exported settings. PAUSED: an object whose keys are the paused job types. */
struct document {
    const char *json;
};

struct ping {
    int64_t serial;
    int64_t detailed; /* report on each job type too */
};

struct report {
    int64_t serial;
    const char *state;    /* the child's part of the status, as JSON */
    const char *counters; /* by how much each series rose, as JSON */
};

struct job {
    int64_t ticket; /* the poller's number for this delivery */
    const char *engine;
    const char *cluster; /* changes when the engine is rebuilt, where it can tell */
    const char *type;
    const char *id;
    const char *instance_id;
    const char *root_id;     /* the instance that called it, or called its callers, if known */
    const char *start_event; /* the outbox event that started that, if known */
    const char *process;
    const char *definition;
    const char *element;
    const char *business_key; /* the engine's own */
    const char *business_id;
    const char *tenant;
    const char *listener; /* "task" or "execution" for a listener's job */
    const char *listener_event;
    const char *headers;     /* a JSON object */
    const char *variables;   /* a JSON object of plain values */
    const char *problem;     /* why the job cannot be run as it came */
    const char *fetched_for; /* the subscription's fingerprint at the time of the fetch */
    const char *caller, *idempotency_key; /* a command's */
    const char *correlation_id;
    const char *worker; /* the name that it is locked under */
    int64_t resumed;    /* for a deferred job, how long its lock had left */
    int64_t retries;
    int64_t deaths;       /* of an executor or a backend, while it had the job */
    int64_t deaths_alone; /* those among them with no other job running */
};

/* The fields that every log line about a job carries. */
#define JOB_FIELDS(job)                                                                            \
    "type", (job)->type, "business_id", (job)->business_id, "instance", (job)->instance_id,        \
        "definition", (job)->definition, "element", (job)->element, "job", (job)->id,              \
        "correlation_id", (job)->correlation_id

/* CANCEL, RUNS_ALONE and FIND_KEY. */
struct ticket {
    int64_t ticket;
};

struct key {
    int64_t ticket;
    const char *business_key;
};

/* What the engine said to a committed outcome. */
struct answer {
    const char *engine;
    const char *job_id;
    const char *answer;
    const char *detail;
    int64_t receipt;
    int64_t heard_at; /* in microseconds of the monotonic clock, which all processes share */
};

struct unresumed {
    const char *job_id;
    int64_t gone;
    int64_t again_in;
};

struct subscription {
    const char *type;
    const char *variables; /* a JSON array of names; NULL for all */
    const char *fingerprint;
    int64_t wants_headers;
};

/* How many jobs, of one type and in all, may be at the executor. Each replaces the last. */
struct credit {
    const char *type;
    int64_t limit;
    int64_t total;
};

enum outcome_kind {
    OUTCOME_COMPLETE,
    OUTCOME_BPMN_ERROR,
    OUTCOME_FAILURE,  /* with no retries left, an incident */
    OUTCOME_PUT_OFF,  /* lock it for retry_in, and let go of it */
    OUTCOME_RETURNED, /* not run: give it back as it was */
};

struct outcome {
    int64_t ticket;
    int64_t kind;
    const char *variables; /* a JSON object of plain values */
    const char *types;     /* a JSON object: the SQL kind of those whose value does not tell it */
    const char *error_code;
    const char *message;
    int64_t retries;
    int64_t retry_in;
    int64_t replayed;
    int64_t receipt; /* of a record that has just been made, or 0 */

    /* For a command. The error code of its failure is the SQLSTATE. */
    const char *wait; /* the token */
    int64_t status;   /* from lockstep.reject */
    int64_t reference;
};

struct request {
    const char *command;
    const char *argument;
};

struct reply {
    const char *json;
    const char *error;
};

union message {
    struct hello hello;
    struct document document;
    struct ping ping;
    struct report report;
    struct job job;
    struct ticket ticket;
    struct key key;
    struct answer answer;
    struct unresumed unresumed;
    struct subscription subscription;
    struct credit credit;
    struct outcome outcome;
    struct request request;
    struct reply reply;
};

const char *message_name(enum message_type type);

void message_pack(msgpack_packer *packer, enum message_type type, const void *body);

/* Checks every field. The strings of *message point into `bytes`. */
bool message_unpack(const char *bytes, size_t length, enum message_type *type,
                    union message *message, GError **error);

/* A copy, strings included, in one block for g_free. */
void *message_copy(enum message_type type, const void *body);
