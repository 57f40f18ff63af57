/* A JSON POST to a user's service, with a bearer token and a Standard Webhooks signature. */
#pragma once

#include "common/http/client.h"

struct webhook {
    const char *url;
    const char *token, *secret; /* either may be NULL */
    const char *id;
    const char *idempotency_key;
    const char *traceparent;
    struct http_header more[2];
    const char *body; /* must last until the reply */
    int64_t timeout;
};

struct transfer *webhook_post(struct http_client *client, const struct webhook *webhook,
                              http_done *done, void *arg);
