#include "common/pg/connect.h"

#include "common/base/text.h"

#define OLDEST_SERVER 140000

/* libpq would print notices, and a handler's notices may quote business data. */
static void drop_notice(void *arg, const PGresult *notice)
{
}

PGconn *pg_connect(const struct database_config *database, const char *program, GError **error)
{
    return pg_connect_with(database, program, NULL, error);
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
        {"dbname", database->conninfo},
        {"password", database->password},
        {"client_encoding", "UTF8"},
        {"options", options},
    };
    const char *keys[G_N_ELEMENTS(settings) + 1] = {0}, *values[G_N_ELEMENTS(settings) + 1] = {0};
    g_autoptr(PGconn) connection = NULL;
    g_autofree char *reason = NULL;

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
        PQsetNoticeReceiver(connection, drop_notice, NULL);
        return g_steal_pointer(&connection);
    }
    (void)fail(error, "%s", reason);
    return NULL;
}

static bool check_installation(const PGresult *result, const struct config *config, GError **error)
{
    int64_t version = pg_integer(result, 0, GREETING_SCHEMA_VERSION);
    const char *environment = pg_value(result, 0, GREETING_ENVIRONMENT);

    if (version < SCHEMA_VERSION)
        return fail(error, "the schema is at version %s and needs %d: run lockstepctl migrate",
                    NUMBER(version), SCHEMA_VERSION);
    if (pg_integer(result, 0, GREETING_RUNS_FROM) > SCHEMA_VERSION)
        return fail(error, "the schema is at version %s, too new for this Lockstep: upgrade it",
                    NUMBER(version));
    if (!environment && config->service.environment)
        return fail(error, "the database bears no environment yet: run lockstepctl migrate");
    if (!same(environment, config->service.environment))
        return fail(error, "the database belongs to environment %s, and the config names %s",
                    environment, or_else(config->service.environment, "none"));
    if (!same(pg_value(result, 0, GREETING_GRANTED), "t"))
        return fail(error, "this role lacks grants on the lockstep tables: "
                           "as their owner, run select lockstep.grant_worker('ROLE')");
    return true;
}

enum health_state pg_judge_greeting(const PGresult *result, const struct config *config,
                                    GError **error)
{
    const char *sqlstate = pg_sqlstate(result);

    if (same(sqlstate, "3F000") || same(sqlstate, "42883")) {
        (void)fail(error, "the database has no lockstep schema: run lockstepctl migrate");
        return HEALTH_REFUSED;
    }
    if (PQresultStatus(result) != PGRES_TUPLES_OK) {
        g_autofree char *message = text_one_line(PQresultErrorMessage(result));

        (void)fail(error, "%s", message);
        return g_str_has_prefix(sqlstate, "42") ? HEALTH_REFUSED : HEALTH_AWAY;
    }
    if (same(pg_value(result, 0, GREETING_READ_ONLY), "t")) {
        (void)fail(error, "the database is read-only");
        return HEALTH_AWAY;
    }
    return check_installation(result, config, error) ? HEALTH_UP : HEALTH_REFUSED;
}

const char *pg_value(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

int64_t pg_integer(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(or_else(pg_value(result, row, column), "0"), NULL, 10);
}

const char *pg_sqlstate(const PGresult *result)
{
    return or_else(PQresultErrorField(result, PG_DIAG_SQLSTATE), "");
}

void pg_array_append(GString *array, const char *element)
{
    if (array->len == 0)
        g_string_append_c(array, '{');
    else
        array->str[array->len - 1] = ',';
    if (!element) {
        g_string_append(array, "NULL}");
        return;
    }
    g_string_append_c(array, '"');
    for (; *element; element++) {
        if (*element == '"' || *element == '\\')
            g_string_append_c(array, '\\');
        g_string_append_c(array, *element);
    }
    g_string_append(array, "\"}");
}
