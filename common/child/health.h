/* How a daemon stands with a server that it needs. Changes are logged, repeats are not. */
#pragma once

#include "common/base/json.h"

enum health_state {
    HEALTH_CONNECTING,
    HEALTH_UP,
    HEALTH_AWAY,    /* it should come back by itself */
    HEALTH_REFUSED, /* it answers, and someone has to act */
};

struct health {
    const char *kind; /* "database", "engine" or "destination" */
    const char *name;
    enum health_state state;
    char *detail;
};

void health_set(struct health *health, enum health_state state, const char *detail);
void health_describe(const struct health *health, json_object *into);
