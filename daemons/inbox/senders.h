/* Who sent a request. Secrets are compared in constant time, and signatures cover the raw bytes. */
#pragma once

#include "daemons/inbox/inbox.h"

/* The error is fit for the sender. */
bool sender_is_genuine(struct evhttp_request *request, const struct source_config *source,
                       GError **error);

/* The name that goes with the bearer token ("" if it has none), or NULL. The caller frees it. */
char *sender_name(struct evhttp_request *request, const char *tokens);
