/* A connection's first query, which tells whether the database is fit to work on. */
#pragma once

#include "common/child/health.h"
#include "common/config/config.h"
#include "common/pg/values.h"

/* The number of the last file in sql/migrations. */
#define SCHEMA_VERSION 6

#define PG_GREETING "select * from lockstep.greeting()"

enum greeting_column {
    GREETING_BACKEND,
    GREETING_SERVER_STARTED,
    GREETING_READ_ONLY,
    GREETING_SCHEMA_VERSION,
    GREETING_RUNS_FROM,
    GREETING_ENVIRONMENT,
    GREETING_GRANTED,
};

/* Given the greeting's rows or its error. *error says why, unless the verdict is HEALTH_UP. */
enum health_state pg_judge_greeting(const PGresult *result, const struct config *config,
                                    GError **error);
