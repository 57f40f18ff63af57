#include "daemons/ctl/servers.h"

#include "common/base/text.h"

PGconn *database_connect(const struct config *config, GError **error)
{
    return pg_connect(&config->database, "lockstepctl", error);
}

bool database_greet(PGconn *connection, const struct config *config, GError **error)
{
    g_autoptr(PGresult) greeting = PQexec(connection, PG_GREETING);

    return pg_judge_greeting(greeting, config, error) == HEALTH_UP;
}

PGresult *database_result(PGconn *connection, PGresult *result, GError **error)
{
    g_autofree char *message = NULL;

    if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK)
        return result;
    message = *pg_sqlstate(result) ? g_strdup_printf("SQLSTATE %s: %s", pg_sqlstate(result),
                                                     PQresultErrorMessage(result))
                                   : text_one_line(PQerrorMessage(connection));
    PQclear(result);
    (void)fail(error, "%s", g_strchomp(message));
    return NULL;
}

PGresult *database_query(PGconn *connection, const char *sql, int count, const char *const *values,
                         GError **error)
{
    return database_result(
        connection, PQexecParams(connection, sql, count, NULL, values, NULL, NULL, 0), error);
}

bool database_execute(PGconn *connection, const char *sql, GError **error)
{
    g_autoptr(PGresult) result = database_query(connection, sql, 0, NULL, error);

    return result != NULL;
}

json_object *database_objects(PGconn *connection, const char *sql, int count,
                              const char *const *values, GError **error)
{
    g_autoptr(PGresult) rows = database_query(connection, sql, count, values, error);
    json_object *objects = rows ? json_object_new_array() : NULL;

    for (int row = 0; rows && row < PQntuples(rows); row++)
        json_object_array_add(objects, json_from(pg_value(rows, row, 0)));
    return objects;
}

struct engine *engine_for(const struct engine_config *config)
{
    static GHashTable *engines;

    if (!engines)
        engines = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(engines, config))
        g_hash_table_insert(engines, (void *)config, engine_new(config));
    return g_hash_table_lookup(engines, config);
}

void engine_collect(void *arg, const struct engine_reply *reply)
{
    struct exchange *exchange = arg;

    exchange->done = true;
    if (reply->verdict == VERDICT_OK)
        exchange->body = json_object_get(reply->body);
    else
        exchange->problem = g_strjoin(": ", reply->summary, reply->detail, NULL);
}

bool engine_await(struct exchange *exchange, json_object **body, GError **error)
{
    g_autofree char *problem = NULL;

    loop_run_until(&exchange->done);
    problem = exchange->problem;
    if (body)
        *body = exchange->body;
    else
        json_object_put(exchange->body);
    return !problem || fail(error, "%s", problem);
}

bool engine_check(struct engine *engine, GError **error)
{
    struct exchange exchange = {0};

    engine->dialect->probe(engine, engine_collect, &exchange);
    if (engine_await(&exchange, NULL, error))
        return true;
    g_prefix_error(error, "%s: ", engine->base_url);
    return false;
}
