/*
 * The skeleton of every daemon below the supervisor: settings, heartbeats, the connection to its
 * peer, and draining. A child's settings never change; a reload starts a new child.
 */
#pragma once

#include "common/config/config.h"
#include "common/ipc/channel.h"

struct child_peer {
    /* What it may send. The handlers ignore their argument, and `closed` is the skeleton's. */
    struct channel_handlers handlers;
    void (*joined)(void);
    void (*left)(void);
};

struct child_role {
    enum role role;
    void (*start)(const struct config *config);

    struct child_peer peers[ROLE_COUNT];

    /* The paused job types, as an object's keys. May be NULL. */
    void (*pause)(json_object *types);

    /* Take no new work, and call child_finish() once the rest is done. */
    void (*drain)(void);

    /* Adds the child's part of the status; when detailed, for each job type too. */
    void (*describe)(json_object *state, bool detailed);
};

int child_main(const struct child_role *role);

/* NULL while that peer is away. */
struct channel *child_peer(enum role role);

bool child_draining(void);
void child_finish(void);
