/* Keeps each type's signature current while users replace their functions. */
#pragma once

#include "daemons/executor/types.h"

void catalog_init(void);

/* Has every signature looked at on the next free connection. */
void catalog_refresh(void);

/* Takes a free connection if a look is due. */
bool catalog_start(void);

/* Looks at one function now, on the caller's session, and then calls `done`. */
void catalog_reread(struct pg_session *session, struct job_type *type, callback *done, void *arg);
