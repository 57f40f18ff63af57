/*
 * Jobs that a fetch locked although its reply never got here. Where the engine can list them they
 * are given back at once; elsewhere their locks run out.
 */
#pragma once

#include "daemons/poller/feed.h"

/* The engine may go on serving the fetch until `open_until`, whether or not anyone listens. */
void strays_add(struct feed *feed, const char *worker, int64_t open_until, bool too_large);

void strays_pump(struct feed *feed);
