/*
 * The skeleton of every daemon below the supervisor: settings, heartbeats, the connection to its
 * peer, and draining. A child's settings never change; a reload starts a new child.
 */
#pragma once

#include "common/config/config.h"
#include "common/ipc/channel.h"

struct child_role {
    enum role role;
    void (*start)(const struct config *config);

    /* What the peer, if it has one, may send. The handlers get no argument, and `closed` is the
     * skeleton's. */
    struct channel_handlers from_peer;
    void (*peer_joined)(void);
    void (*peer_left)(void);

    /* The paused job types, as an object's keys. May be NULL. */
    void (*pause)(json_object *types);

    /* Take no new work, and call child_finish() once the rest is done. */
    void (*drain)(void);

    /* Adds the child's part of the status; when detailed, for each job type too. */
    void (*describe)(json_object *state, bool detailed);
};

int child_main(const struct child_role *role);

/* NULL while the peer is away. */
struct channel *child_peer(void);

bool child_draining(void);
void child_finish(void);
