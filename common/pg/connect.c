#include "common/pg/connect.h"

#include "common/base/text.h"

#define OLDEST_SERVER 140000

/* libpq would print notices, and a handler's notices may quote business data. */
static void drop_notice(void *arg, const PGresult *notice)
{
}

PGconn *pg_connect(const struct database_config *database, const char *program, GError **error)
{
    return pg_connect_with(database, program, nullptr, error);
}

PGconn *pg_connect_with(const struct database_config *database, const char *program,
                        const char *options, GError **error)
{
    /* The conninfo, as "dbname", overrides what stands before it and yields to what follows. */
    const char *const settings[][2] = {
        {"fallback_application_name", program},
        {"connect_timeout", NUMBER((database->connect_timeout + SECOND - 1) / SECOND)},
        {"keepalives_idle", "10"},
        {"keepalives_interval", "5"},
        {"keepalives_count", "4"},
        {"tcp_user_timeout", "30000"},
        {"target_session_attrs", "primary"},
        {"dbname", database->conninfo},
        {"password", database->password},
        {"client_encoding", "UTF8"},
        {"options", options},
    };
    const char *keys[G_N_ELEMENTS(settings) + 1] = {}, *values[G_N_ELEMENTS(settings) + 1] = {};
    g_autoptr(PGconn) connection = nullptr;
    g_autofree char *reason = nullptr;

    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    connection = PQconnectdbParams(keys, values, 1);
    if (PQstatus(connection) != CONNECTION_OK) {
        reason = text_one_line(PQerrorMessage(connection));
    } else if (PQserverVersion(connection) < OLDEST_SERVER) {
        reason = g_strdup("Lockstep needs PostgreSQL 14 or later");
    } else {
        PQsetNoticeReceiver(connection, drop_notice, nullptr);
        return g_steal_pointer(&connection);
    }
    (void)fail(error, "%s", reason);
    return nullptr;
}
