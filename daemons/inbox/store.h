/* Stores events, as many as have gathered in one transaction, and only then acknowledges them. */
#pragma once

#include "daemons/inbox/inbox.h"

/* Takes over an event for lockstep.inbox_store, and answers its request. */
void store_add(struct evhttp_request *request, json_object *event);

void store_init(void);
void store_pump(void);

/* Events that are stored and not finished, as counted a moment ago. */
int64_t store_pending(void);
