/* The job types, sources and commands: what each waits with, and how many jobs the poller may send
 * of it. */
#pragma once

#include "common/child/metrics.h"
#include "common/handler/signature.h"
#include "common/pg/pool.h"
#include "daemons/executor/breaker.h"

enum result {
    RESULT_COMMITTED,
    RESULT_REPLAYED,
    RESULT_FAILED,
    RESULT_INCIDENT,
    RESULT_KINDS
};

struct job_type {
    const struct job_config *config;
    char timeout[24];

    /* Itself, or for a route the job type: that has the credit, the subscription and the counters.
     */
    struct job_type *origin;
    GHashTable *routes;      /* by name; NULL unless it is routed */
    struct service *service; /* for http and exec */
    int64_t out;             /* how many of its jobs wait for an answer */
    bool out_is_counted;
    int64_t newly_out; /* those among them that the last count may have missed */

    /* Once the catalog has been read, there is either a signature or a problem. */
    struct signature *signature;
    bool may_defer, has_deferred;
    char *problem;
    char *digest;
    unsigned revision; /* rises with each change of the function */
    char *variables;   /* to fetch; NULL for all */
    bool wants_headers;
    char *fingerprint;

    GQueue queue;
    bool has_turn;
    int64_t running;
    double pace; /* milliseconds a job, on average; 0 until one has run */
    int64_t limit_told;
    struct breaker breaker;

    struct histogram *duration;
    struct counter *conflicts, *deadlocks, *replays, *results[RESULT_KINDS];
};

extern struct executor {
    const struct config *config;
    struct pg_pool *pool;
    GPtrArray *types;
    int64_t usual_timeout; /* the one that connections are opened with, or 0 */
} executor;

void types_create(void);
struct job_type *type_find(enum handler_use use, const char *name);

/* The most jobs of this type that may run at once. */
int64_t type_slots(const struct job_type *type);

bool type_may_defer(const struct job_type *type);

/* How many more may be deferred or dispatched. */
int64_t type_room_outside(const struct job_type *type);

/* The most that may be here at all. */
int64_t type_limit(const struct job_type *type);

/* Whether jobs of this type should go back to the engine rather than wait here. */
bool type_refuses(const struct job_type *type);

/* Takes the function's new description, and tells the poller what to fetch. */
void type_set_function(struct job_type *type, const char *digest, const char *description);

/* Adds a sample to a running average. */
void pace_note(double *pace, double sample);

/* Notes how long a job held its connection. */
void type_observe(struct job_type *type, double milliseconds);

/* Tells the poller the credit, if it has changed enough to matter. */
void type_tell_credit(struct job_type *type);

/* Tells a new poller everything. */
void types_introduce(void);

void type_describe(const struct job_type *type, json_object *into);
