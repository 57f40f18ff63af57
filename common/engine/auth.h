/*
 * An engine's credentials. An OAuth token is shared by all requests, asked for once at a time and
 * renewed early. Refused credentials are tried again ever more rarely, so that no account locks.
 */
#pragma once

#include "common/config/config.h"
#include "common/http/client.h"

struct credentials {
    const char *header; /* the value of Authorization, or NULL */
    unsigned serial;
    const char *problem; /* if there are none to send */
    bool refused;        /* the problem will not pass by itself */
};

typedef void auth_done(void *arg, const struct credentials *credentials);

struct auth *auth_new(const struct engine_config *config, struct http_client *http);

/* Calls `done` at once if there are credentials, and otherwise later. */
void auth_get(struct auth *auth, auth_done *done, void *arg);

/* The engine answered 401. Returns whether to send the request again, with a new token. */
bool auth_rejected(struct auth *auth, unsigned serial, bool was_resent);

void auth_accepted(struct auth *auth);
