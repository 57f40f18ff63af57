/* Asks one engine about all of its waiters at once, and says what it saw. */
#pragma once

#include "common/engine/engine.h"

struct waiter {
    const char *token;
    const char *instance; /* NULL until the task that it completed has been looked up */
    const char *completed_task;
    int64_t since;
    const char *mode;
};

struct watch {
    struct engine *engine;
    GArray *waiters; /* NULL between looks */
    GStringChunk *strings;
    int64_t open_questions;
    json_object *states;

    /* The costly questions are asked only as often as they are cheap. */
    int64_t began, states_at, whole_at;
    bool whole;
    int64_t newest;
};

/* `saw` takes over a sighting for lockstep.store_sightings. */
void watches_init(void (*saw)(json_object *sighting));

struct watch *watch_new(struct engine *engine);

/* Whether it can begin a look. Then add its waiters, whose strings are copied, and start it. */
bool watch_is_free(const struct watch *watch);
void watch_add(struct watch *watch, struct waiter waiter);
void watch_start(struct watch *watch);
