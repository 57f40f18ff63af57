/* Takes stored events from the database: the first of each key, as many as there is room for. */
#pragma once

#include "daemons/executor/types.h"

void events_init(void);

/* Some may have become due, now or after a delay. */
void events_look(void);
void events_look_after(int64_t delay);

/* Takes a free connection if a source is due a look. */
bool events_start(void);
