/* Opening a connection. Whoever does, greets the database next. */
#pragma once

#include "common/pg/greeting.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)

/* Blocks. Daemons call it on a thread: only this form honours timeouts and lists of hosts. */
PGconn *pg_connect(const struct database_config *database, const char *program, GError **error);

/* Likewise, with libpq's `options` in place of any others unless it is NULL. */
PGconn *pg_connect_with(const struct database_config *database, const char *program,
                        const char *options, GError **error);
