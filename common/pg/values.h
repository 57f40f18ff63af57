/* Reading what the server returns, and writing arrays for it. */
#pragma once

#include "common/base/base.h"

#include <libpq-fe.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* NULL for SQL's NULL. */
const char *pg_value(const PGresult *result, int row, int column);
int64_t pg_integer(const PGresult *result, int row, int column);

/* Empty if the result is no error from the server. */
const char *pg_sqlstate(const PGresult *result);

/* Adds an element, which may be NULL, to the text of an array; an empty string starts one. */
void pg_array_append(GString *array, const char *element);
