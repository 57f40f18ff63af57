/*
 * One interface to both Camunda dialects. Every operation ends in one later call of `done`, with
 * a verdict that means the same on both. A failure that is not the request's own closes the
 * engine's gate for a while.
 */
#pragma once

#include "common/base/loop.h"
#include "common/child/gate.h"
#include "common/config/config.h"
#include "common/ipc/messages.h"

enum verdict {
    VERDICT_OK,

    /* The engine's trouble: try again when it admits requests. */
    VERDICT_AWAY,    /* not applied */
    VERDICT_UNKNOWN, /* it may have been applied */
    VERDICT_DENIED,  /* not applied, and someone must fix a URL, a certificate or a login */

    /* The request's own. */
    VERDICT_GONE,
    VERDICT_NOT_OURS,  /* the lock is another worker's, or nobody's */
    VERDICT_LATER,     /* the job's state forbids it now; the job will come again */
    VERDICT_CONFLICT,  /* rolled back after a race: send it again */
    VERDICT_FAILED,    /* rolled back, for a reason that may or may not last */
    VERDICT_REFUSED,   /* for good */
    VERDICT_TOO_LARGE, /* applied, but the reply is more than we take */
};

struct engine_reply {
    enum verdict verdict;
    const char *summary; /* fit for logs and incidents */
    const char *detail;  /* the engine's own words, which may quote business data; or NULL */
    json_object *body;   /* for a fetch or a listing, the array of jobs */
    bool timed_out;
    bool forbidden; /* denied, but perhaps only for this job */
};

typedef void engine_done(void *arg, const struct engine_reply *reply);

struct fetch_topic {
    const struct job_config *config;
    json_object *variables; /* names; NULL for all */
    bool wants_headers;
};

/* The most jobs to ask for at once, and so the most that `list_locked` has to find. */
#define LARGEST_FETCH 256

struct fetch {
    const char *worker; /* new for each fetch */
    const char *host;   /* the same for all */
    const struct fetch_topic *topics;
    size_t topic_count;
    int64_t most;
    int64_t wait; /* 0 to be answered at once */
};

/* A job as it was read from a reply, into which its strings point. */
struct fetched_job {
    struct job job; /* retries is -1 if the engine holds no count */
    json_object *variables, *headers;
    char *problem, *start_event;
};

/* A job that we have locked. The job must last until the request is done. */
struct claim {
    const struct job *job;
    const char *worker;
};

struct resource {
    const char *name;
    const char *content;
    size_t length;
};

struct engine;

struct dialect {
    const char *base_suffix; /* added to a url that lacks it */
    bool shares_polls;       /* one fetch can ask for several job types */
    bool anonymous_locks;    /* a renewal also works on another worker's lock */
    bool siblings_conflict;  /* outcomes within one instance must go one at a time */
    int variables_level;     /* the containers around a variable in a fetch's reply, if plain */

    /* Checks that the engine answers us and is one that we can work with. */
    void (*probe)(struct engine *engine, engine_done *done, void *arg);

    void (*fetch)(struct engine *engine, const struct fetch *fetch, engine_done *done, void *arg);
    void (*read_job)(json_object *item, struct fetched_job *fetched);

    /* The jobs locked by a fetch whose reply was lost. NULL if the engine cannot tell. */
    void (*list_locked)(struct engine *engine, const char *worker, engine_done *done, void *arg);

    void (*renew)(struct engine *engine, const struct claim *claim, int64_t lock, engine_done *done,
                  void *arg);

    /* Any kind of outcome, which must last until the request is done. */
    void (*report)(struct engine *engine, const struct claim *claim, const struct outcome *outcome,
                   int64_t timeout, engine_done *done, void *arg);

    /* The reply's body becomes an array of {"process", "version"}; it may omit unchanged ones. */
    void (*deploy)(struct engine *engine, const struct resource *resource, engine_done *done,
                   void *arg);

    /* {"key"}: the business key of the nearest caller that has one. NULL if keys are inherited. */
    void (*find_business_key)(struct engine *engine, const char *instance, engine_done *done,
                              void *arg);

    const struct commands *commands;
    const struct sightings *sightings;
    const struct observations *observations;
    const struct census *census;

    /* For an error status that means nothing by itself. Adds to the summary. */
    enum verdict (*classify)(long status, json_object *body, GString *summary, const char **detail);
};

struct engine {
    const struct engine_config *config;
    const struct dialect *dialect;
    char *base_url;
    struct http_client *http;
    struct auth *auth;
    GHashTable *models; /* by definition id */

    /* What the last probe found. */
    bool probed;
    char *version, *cluster;

    struct gate gate;
    callback *ready;
    void *arg;
};

struct engine *engine_new(const struct engine_config *config);

/* Starts watching its health. `ready` is called whenever it may have begun to admit requests. */
void engine_watch(struct engine *engine, callback *ready, void *arg);

bool engine_admits(const struct engine *engine);
bool engine_is_up(const struct engine *engine);

/* For how long it has been away or has refused us; 0 while it is up. */
int64_t engine_downtime(const struct engine *engine);
