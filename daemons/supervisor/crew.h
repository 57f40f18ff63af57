/*
 * The children in office, one for each role that the config needs: keeps them running, replaces
 * them all on a reload, and drains them for a stop.
 */
#pragma once

#include "common/base/loop.h"
#include "daemons/supervisor/ports.h"
#include "daemons/supervisor/process.h"

struct post {
    struct process *process; /* NULL while it waits to be restarted */
    struct process *candidate;
    struct timer restart;
    int64_t failures, restarts;
};

extern struct crew {
    struct config *config;
    struct ports *ports;
    struct post posts[ROLE_COUNT];
    json_object *paused; /* job type to true */
    bool all_paused;     /* which also holds for types that a reload adds */
    bool misconfigured;  /* a child in office has found its settings unusable */
    bool stopping, stopped;
} crew;

/* Takes over the config and the ports. `changed` follows every report and every change of a child.
 */
void crew_start(struct config *config, struct ports *ports, callback *changed);

/*
 * Starts new children with this config and these ports, which it takes over. Only when they are
 * running do the old ones drain; otherwise the old ones stay, and `done` is told why.
 */
void crew_replace(struct config *config, struct ports *ports, void (*done)(const char *problem));

/* One job type, or all of them for NULL. */
void crew_pause(const char *type, bool paused);

/* Drains. A second call ends the children at once. */
void crew_stop(void);

bool crew_healthy(void);
