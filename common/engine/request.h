/* What the dialects share: sending one authenticated request and judging its reply. */
#pragma once

#include "common/engine/engine.h"
#include "common/http/client.h"

struct engine_request {
    const char *method; /* POST if NULL */
    char *path;         /* taken over, like body and parts */
    json_object *body;
    GArray *parts;
    int64_t timeout; /* the engine's setting if 0 */
    bool only_once;

    /* It does next to nothing, so an unexplained failure is the engine's and not the request's. */
    bool simple;
    bool probe; /* likewise for any failure */

    /* Looks at a successful reply. It may set a new body, or a verdict and a summary. */
    void (*inspect)(struct engine *engine, struct engine_reply *reply);

    int variables_level; /* for a fetch, the dialect's */

    bool text; /* a successful reply is no JSON, and its body becomes one string */
};

void engine_send(struct engine *engine, const struct engine_request *request, engine_done *done,
                 void *arg);

/* Sends a fetch once only: the jobs that a first copy locked would otherwise go unnoticed. */
void engine_send_fetch(struct engine *engine, const char *path, json_object *body,
                       const struct fetch *fetch,
                       void (*inspect)(struct engine *, struct engine_reply *), engine_done *done,
                       void *arg);

/* Answers VERDICT_REFUSED without asking the engine. */
void engine_refuse(struct engine *engine, const char *summary, engine_done *done, void *arg);

/* prefix + id + suffix, with the id escaped. */
char *engine_path(const char *prefix, const char *id, const char *suffix);

/* For `inspect`: makes `body`, which is taken over, the reply's. */
void engine_reply_set_body(struct engine_reply *reply, json_object *body);

/* For `inspect`: the reply must have this array, which becomes its body. */
void engine_reply_needs_array(struct engine_reply *reply, json_object *array);

/* A multipart body with one file. A field is added unless its value is NULL. */
GArray *engine_parts(const char *file_part, const struct resource *resource);
void engine_parts_add(GArray *parts, const char *name, const char *value);
