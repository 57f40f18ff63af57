/* lockstepctl's own, blocking, ways to the database and the engines. */
#pragma once

#include "common/engine/census.h"
#include "common/pg/connect.h"

PGconn *database_connect(const struct config *config, GError **error);

/* Checks the schema's version, the environment and the grants, as a daemon would. */
bool database_greet(PGconn *connection, const struct config *config, GError **error);

/* Both: for a command that depends on the schema being this release's. */
PGconn *database_open(const struct config *config, GError **error);

/* For one that only looks: a standby or another release's schema will do. */
PGconn *database_open_to_read(const struct config *config, GError **error);

/* NULL, with the server's whole message, if the statement fails. */
PGresult *database_query(PGconn *connection, const char *sql, int count, const char *const *values,
                         GError **error);

bool database_execute(PGconn *connection, const char *sql, GError **error);

/* For a query whose one column is JSON: an array of its rows. */
json_object *database_objects(PGconn *connection, const char *sql, int count,
                              const char *const *values, GError **error);

/* Takes over a result, and passes it on unless it is an error. */
PGresult *database_result(PGconn *connection, PGresult *result, GError **error);

/* The engine of that name, or all for NULL. It is an error if that leaves none. */
GPtrArray *engines_named(const struct config *config, const char *name, GError **error);

/* The same one each time. */
struct engine *engine_for(const struct engine_config *config);

/* Pass engine_collect and a zeroed exchange to an operation, then wait for it. */
struct exchange {
    bool done;
    json_object *body;
    char *problem;
};

engine_done engine_collect;

/* On success the caller owns *body, if `body` is not NULL. */
bool engine_await(struct exchange *exchange, json_object **body, GError **error);

bool engine_check(struct engine *engine, GError **error);

/* One operation of the census, waited for. It takes over the question. */
json_object *engine_ask(struct engine *engine, sighting_operation *operation, json_object *question,
                        GError **error);

/* Likewise the items of all pages, each once by its member `id`. */
json_object *engine_list(struct engine *engine, sighting_operation *operation,
                         json_object *question, const char *id, GError **error);
