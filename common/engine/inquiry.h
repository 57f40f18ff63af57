/* Several requests about one thing, sent one after another, and one conclusion from them all. */
#pragma once

#include "common/engine/commands.h"
#include "common/engine/request.h"

struct inquiry {
    struct engine *engine;
    const struct command *command;
    engine_done *done;
    void *arg;

    json_object *question; /* in place of a command */
    json_object *kept;     /* whatever `conclude` gathers */
    GQueue requests;
    json_object *replies; /* the bodies so far, in order */

    /* Returns the body to answer with; or NULL, having asked something more or called `done`. */
    json_object *(*conclude)(struct inquiry *inquiry);
};

struct inquiry *inquiry_new(struct engine *engine, const struct command *command, engine_done *done,
                            void *arg);

/* Takes over the question. */
struct inquiry *inquiry_about(struct engine *engine, json_object *question, engine_done *done,
                              void *arg);

/* A query, which takes over path and body; without a body it is a GET. */
void inquiry_ask(struct inquiry *inquiry, char *path, json_object *body);

/* Any other request. */
void inquiry_send(struct inquiry *inquiry, const struct engine_request *request);

/* Sends what was added. The first verdict that is not VERDICT_OK is the answer. */
void inquiry_run(struct inquiry *inquiry, json_object *(*conclude)(struct inquiry *));

json_object *inquiry_reply(const struct inquiry *inquiry, size_t index);

/* {key: true}, or {} for NULL. */
json_object *inquiry_finding(const char *key);

/* {"instance", "ended"}, or {} for NULL. */
json_object *inquiry_instance(const char *instance, bool ended);
