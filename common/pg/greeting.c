#include "common/pg/greeting.h"

#include "common/base/text.h"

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
