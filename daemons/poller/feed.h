/* What the poller knows: each job type's demand, and a feed of jobs from each engine. */
#pragma once

#include "common/child/metrics.h"
#include "common/engine/engine.h"

#define FINGERPRINT_SIZE 24

/* What the executor wants of one job type, from all engines together. */
struct demand {
    const struct job_config *config;
    json_object *variables;
    bool wants_headers;
    char fingerprint[FINGERPRINT_SIZE];
    int64_t limit;
    int64_t at_executor;
    int64_t held;
    bool paused;
};

/* One job type on one engine. */
struct topic {
    struct feed *feed;
    struct demand *demand;
    bool busy;     /* jobs seem to be waiting, so it is fetched without a long poll */
    bool fetching; /* such a fetch is under way */
    bool polling;
    int64_t resume_at;
    int64_t failures;
    char *problem;
    int64_t job_bytes; /* the size of its recent jobs */
};

enum answer_kind {
    ANSWER_ACCEPTED,
    ANSWER_GONE,
    ANSWER_REFUSED,
    ANSWER_KINDS
};

extern const char *const answer_names[ANSWER_KINDS];

/* Feeds share only the executor's credits, so an engine that is away holds up no other. */
struct feed {
    struct engine *engine;
    GPtrArray *topics;
    GHashTable *topics_by_name;
    struct timer pump;

    /* fetch.c */
    unsigned turn;
    int64_t fetches, reserved;
    GQueue polls;
    struct timer wake;

    /* strays.c */
    GQueue strays;

    /* held.c and report.c */
    GHashTable *held; /* by job id */
    int64_t held_bytes;
    GHashTable *lanes;
    GQueue renewals, reports;
    int64_t renewing, reporting;
    struct counter *answers[ANSWER_KINDS];
};

extern struct poller {
    const struct config *config;
    GHashTable *demands; /* by job type */
    GPtrArray *feeds;
    int64_t total_limit, at_executor;
} poller;

void feeds_create(void);

/* Has the feed, or every feed, send what it now can. */
void feed_soon(struct feed *feed);
void feeds_soon(void);

/* NULL if that engine is not asked for that job type. */
struct topic *topic_find(const char *engine, const char *type);

/* Whether a job of this topic that arrives now is of use here. */
bool topic_wanted(const struct topic *topic);
