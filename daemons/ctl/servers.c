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

PGconn *database_open(const struct config *config, GError **error)
{
    g_autoptr(PGconn) connection = database_connect(config, error);

    return connection && database_greet(connection, config, error) ? g_steal_pointer(&connection)
                                                                   : nullptr;
}

PGconn *database_open_to_read(const struct config *config, GError **error)
{
    g_autoptr(PGconn) connection = database_connect(config, error);
    g_autoptr(PGresult) greeting = connection ? PQexec(connection, PG_GREETING) : nullptr;

    if (PQresultStatus(greeting) == PGRES_TUPLES_OK)
        return g_steal_pointer(&connection);
    if (connection)
        (void)pg_judge_greeting(greeting, config, error);
    return nullptr;
}

PGresult *database_result(PGconn *connection, PGresult *result, GError **error)
{
    g_autofree char *message = nullptr;

    if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK)
        return result;
    message = *pg_sqlstate(result) ? g_strdup_printf("SQLSTATE %s: %s", pg_sqlstate(result),
                                                     PQresultErrorMessage(result))
                                   : text_one_line(PQerrorMessage(connection));
    PQclear(result);
    (void)fail(error, "%s", g_strchomp(message));
    return nullptr;
}

PGresult *database_query(PGconn *connection, const char *sql, int count, const char *const *values,
                         GError **error)
{
    return database_result(
        connection, PQexecParams(connection, sql, count, nullptr, values, nullptr, nullptr, 0),
        error);
}

bool database_execute(PGconn *connection, const char *sql, GError **error)
{
    g_autoptr(PGresult) result = database_query(connection, sql, 0, nullptr, error);

    return result != nullptr;
}

json_object *database_objects(PGconn *connection, const char *sql, int count,
                              const char *const *values, GError **error)
{
    g_autoptr(PGresult) rows = database_query(connection, sql, count, values, error);
    json_object *objects = rows ? json_object_new_array() : nullptr;

    for (int row = 0; rows && row < PQntuples(rows); row++)
        json_object_array_add(objects, json_from(pg_value(rows, row, 0)));
    return objects;
}

GPtrArray *engines_named(const struct config *config, const char *name, GError **error)
{
    g_autoptr(GPtrArray) engines = g_ptr_array_new();
    struct engine_config *engine;

    ARRAY_EACH (engine, config->engines) {
        if (!name || same(engine->name, name))
            g_ptr_array_add(engines, engine_for(engine));
    }
    if (engines->len > 0)
        return g_steal_pointer(&engines);
    (void)fail(error, "the config has no [engine%s%s]", name ? " " : "", or_else(name, ""));
    return nullptr;
}

struct engine *engine_for(const struct engine_config *config)
{
    static GHashTable *engines;

    if (!engines)
        engines = g_hash_table_new(nullptr, nullptr);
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
        exchange->problem = g_strjoin(": ", reply->summary, reply->detail, nullptr);
}

bool engine_await(struct exchange *exchange, json_object **body, GError **error)
{
    g_autofree char *problem = nullptr;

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
    struct exchange exchange = {};

    engine->dialect->probe(engine, engine_collect, &exchange);
    if (engine_await(&exchange, nullptr, error))
        return true;
    g_prefix_error(error, "%s: ", engine->base_url);
    return false;
}

json_object *engine_ask(struct engine *engine, sighting_operation *operation, json_object *question,
                        GError **error)
{
    struct exchange exchange = {};
    json_object *answer;

    operation(engine, question, engine_collect, &exchange);
    if (engine_await(&exchange, &answer, error))
        return answer;
    g_prefix_error(error, "engine %s: ", engine->config->name);
    return nullptr;
}

json_object *engine_list(struct engine *engine, sighting_operation *operation,
                         json_object *question, const char *id, GError **error)
{
    g_autoptr(json_object) asked = question, items = json_object_new_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (;;) {
        g_autoptr(json_object) page = engine_ask(engine, operation, json_object_get(asked), error);
        json_object *item;

        if (!page)
            return nullptr;
        JSON_EACH (item, json_member(page, "items")) {
            if (json_string(item, id) && !g_hash_table_contains(seen, json_string(item, id))) {
                g_hash_table_add(seen, (char *)json_string(item, id));
                json_object_array_add(items, json_object_get(item));
            }
        }
        if (!json_member(page, "next"))
            return g_steal_pointer(&items);
        census_rename(asked, page, "after=next");
    }
}
