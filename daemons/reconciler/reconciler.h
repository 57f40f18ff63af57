/* What the reconciler's parts share. */
#pragma once

#include "common/engine/engine.h"
#include "common/pg/pool.h"

extern struct reconciler {
    const struct config *config;
    struct pg_pool *pool;
    GPtrArray *engines;
} reconciler;

/* Has each part look for work that it can do now. */
void reconciler_wake(void *arg);

/* The only engine also answers to the default name. NULL if there is none. */
struct engine *reconciler_engine(const char *name);
