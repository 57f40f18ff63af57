/*
 * The TCP sockets that the config names, bound here or inherited from systemd. Held by the
 * supervisor, they stay open through reloads and restarts of children.
 */
#pragma once

#include "common/config/config.h"

enum port {
    PORT_INBOX,
    PORT_ADMIN,
    PORT_COUNT,
};

struct ports {
    int fds[PORT_COUNT];         /* -1 where the config names none */
    char *addresses[PORT_COUNT]; /* as they were bound */
};

/* Takes the sockets that systemd has passed. */
void ports_init(void);

/* Shares with `current`, which may be NULL, the sockets that stay or cannot move. */
struct ports *ports_open(const struct config *config, const struct ports *current, GError **error);

void ports_free(struct ports *ports);

/* Appends the settings that say something else than what is bound. */
void ports_list_outdated(const struct ports *ports, const struct config *config, GPtrArray *names);
