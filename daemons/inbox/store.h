/* Stores events, as many as have gathered in one transaction, and only then acknowledges them. */
#pragma once

#include "daemons/inbox/inbox.h"

/* Takes over an event for lockstep.inbox_store, and a record. A record is kept until it is stored.
 */
void store_add(const struct envelope *envelope, json_object *event);

/* Whether to take more from brokers, and whether all that was taken is stored. */
bool store_has_room(void);
bool store_is_idle(void);
int64_t store_backlog(void);

void store_init(void);
void store_pump(void);

/* Events that are stored and not finished, as of a recent count: a source's, or for NULL all. */
int64_t store_pending(const char *source);
