/*
 * lockstepctl migrate. It is one script that looks at the database itself, so what --print gives
 * to an administrator is exactly what would have run.
 */
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#include <stdio.h>

#define SQL_DIR PKGDATADIR "/sql/"

/* A migration that old daemons cannot live with also raises installation.runs_from. */
static const char *const migrations[] = {"001_jobs.sql",       "002_outbox.sql",
                                         "003_inbox.sql",      "004_deferrals.sql",
                                         "005_reconciler.sql", "006_timeline.sql"};
static_assert(G_N_ELEMENTS(migrations) == SCHEMA_VERSION);

/* Replaced as a whole at each migrate, in this order. */
static const char *const functions[] = {
    "outcomes.sql",     "signatures.sql",      "jobs.sql",
    "enqueue.sql",      "lanes.sql",           "rounds.sql",
    "events.sql",       "transitions.sql",     "commands.sql",
    "inbox.sql",        "waits.sql",           "deferrals.sql",
    "results.sql",      "claims.sql",          "passes.sql",
    "observations.sql", "follow_ups.sql",      "findings.sql",
    "rules.sql",        "timeline.sql",        "whereabouts.sql",
    "diagnosis.sql",    "event_diagnosis.sql", "trace.sql",
    "repairs.sql",      "erasure.sql",         "retention.sql",
    "access.sql"};

static bool append_file(GString *script, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_strconcat(SQL_DIR, folder, name, nullptr);
    g_autofree char *text = nullptr;

    if (!g_file_get_contents(path, &text, nullptr, error))
        return false;
    g_string_append_printf(script, "%s\n", text);
    return true;
}

/* The environment is a plain name, which the config has checked. */
static void append_guard(GString *script, const char *environment)
{
    g_string_append_printf(
        script,
        "do $$\ndeclare\n    v_found lockstep.installation;\nbegin\n"
        "    select * into v_found from lockstep.installation;\n"
        "    if v_found.environment <> '%1$s' then\n"
        "        raise 'the database belongs to environment %%, and the config names %2$s',\n"
        "            v_found.environment;\n"
        "    elsif v_found.schema_version > %3$d then\n"
        "        raise 'the schema is at version %%, newer than this Lockstep''s %3$d',\n"
        "            v_found.schema_version;\n"
        "    end if;\n"
        "    update lockstep.installation set environment = nullif('%1$s', '');\n"
        "end\n$$;\n\n",
        or_else(environment, ""), or_else(environment, "none"), SCHEMA_VERSION);
}

static bool append_migration(GString *script, int version, GError **error)
{
    g_string_append_printf(script,
                           "do $migration$\nbegin\n"
                           "if (select schema_version from lockstep.installation) < %d then\n\n",
                           version);
    if (!append_file(script, "migrations/", migrations[version - 1], error))
        return false;
    g_string_append_printf(script,
                           "update lockstep.installation set schema_version = %d;\n"
                           "end if;\nend\n$migration$;\n\n",
                           version);
    return true;
}

static bool write_script(GString *script, const struct config *config, GError **error)
{
    bool good;

    g_string_append(script, "begin isolation level read committed;\n\n");
    good = append_file(script, "", "prepare.sql", error);
    append_guard(script, config->service.environment);
    for (int version = 1; version <= SCHEMA_VERSION; version++)
        good = good && append_migration(script, version, error);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        good = good && append_file(script, "functions/", functions[i], error);
    g_string_append(script, "commit;\n");
    return good;
}

/* The script does without the roles if it may not create them, and a later grant would puzzle. */
static bool note_missing_roles(PGconn *connection, GError **error)
{
    g_autoptr(PGresult) roles =
        database_query(connection,
                       "select name from unnest(array['lockstep_app', 'lockstep_reader']) as name "
                       "where to_regrole(name) is null",
                       0, nullptr, error);

    for (int row = 0; roles && row < PQntuples(roles); row++)
        output_line("there is no role %s to grant yet: have an administrator create it, and "
                    "migrate again",
                    pg_value(roles, row, 0));
    return roles != nullptr;
}

bool command_migrate(const struct invocation *invocation, GError **error)
{
    g_autoptr(GString) script = g_string_new(nullptr);
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(PGresult) result = nullptr;

    if (!write_script(script, invocation->config, error))
        return false;
    if (invocation->print) {
        fputs(script->str, stdout);
        return true;
    }
    connection = database_connect(invocation->config, error);
    if (!connection)
        return false;
    PQsetErrorContextVisibility(connection, PQSHOW_CONTEXT_NEVER);
    result = database_result(connection, PQexec(connection, script->str), error);
    if (!result)
        return false;
    if (invocation->json) {
        output_line("{\"schema_version\": %d}", SCHEMA_VERSION);
        return true;
    }
    output_line("the lockstep schema in %s is at version %d", PQdb(connection), SCHEMA_VERSION);
    return note_missing_roles(connection, error);
}
