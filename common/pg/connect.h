/* Opening a connection, and judging whether the database behind it is fit to work on. */
#pragma once

#include "common/child/health.h"
#include "common/config/config.h"

#include <libpq-fe.h>

/* The number of the last file in sql/migrations. */
#define SCHEMA_VERSION 6

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* Blocks. Daemons call it on a thread: only this form honours timeouts and lists of hosts. */
PGconn *pg_connect(const struct database_config *database, const char *program, GError **error);

/* Likewise, with libpq's `options` in place of any others unless it is NULL. */
PGconn *pg_connect_with(const struct database_config *database, const char *program,
                        const char *options, GError **error);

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

/* NULL for SQL's NULL. */
const char *pg_value(const PGresult *result, int row, int column);
int64_t pg_integer(const PGresult *result, int row, int column);

/* Empty if the result is no error from the server. */
const char *pg_sqlstate(const PGresult *result);

/* Adds an element, which may be NULL, to the text of an array; an empty string starts one. */
void pg_array_append(GString *array, const char *element);
