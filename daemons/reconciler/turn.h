/* Asks the database whether a pass is due and is this host's, and keeps its lease meanwhile. */
#pragma once

#include "common/base/json.h"

void turn_init(void);
void turn_work(void);
void turn_soon(void *arg);

/* Gives up the lease, so that no other daemon has to wait for it, and ends this one. */
void turn_drain(void);

/* How the last pass went, on whichever host. */
void turn_describe(json_object *into);
