/* Sources that are brokers. They are not asked for more while the database is away or behind. */
#pragma once

#include "daemons/inbox/inbox.h"

/* Does nothing the second time. */
void consumers_start(void);

void consumers_pump(void);
void consumers_describe(json_object *sources);
void consumers_close(callback *done);
