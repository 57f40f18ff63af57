/* lockstepctl check: finds what would fail at the first job. */
#include "common/base/text.h"
#include "common/config/source.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/handlers.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#include <sys/stat.h>

#define OK "ok"
#define WARNING "warning"
#define PROBLEM "problem"

struct checker {
    const struct config *config;
    bool as_json;
    json_object *results;
    int problems;
};

G_GNUC_PRINTF(4, 5)
static void note(struct checker *checker, const char *result, const char *subject,
                 const char *format, ...)
{
    json_object *row;
    g_autofree char *detail = nullptr;
    va_list arguments;

    va_start(arguments, format);
    detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* Several sections may share one secret file. */
    JSON_EACH (row, checker->results) {
        if (same(json_string(row, "subject"), subject) && same(json_string(row, "detail"), detail))
            return;
    }
    row = json_append_object(checker->results);
    json_set_string(row, "result", result);
    json_set_string(row, "subject", subject);
    json_set_string(row, "detail", detail);
    checker->problems += same(result, PROBLEM);
    if (!checker->as_json)
        output_line("%-8s %s: %s", result, subject, detail);
}

static void check_secret_mode(struct checker *checker, const struct entry *entry)
{
    const char *path = or_else(entry->secret_file, entry->place.file);
    struct stat status;

    if (entry->setting->type == VALUE_SECRET && *entry->value && stat(path, &status) == 0 &&
        status.st_mode & S_IROTH)
        note(checker, WARNING, "config", "%s holds the %s, and every user may read it", path,
             entry->setting->key);
}

static void check_program(struct checker *checker, const struct job_config *job)
{
    g_auto(GStrv) words = nullptr;
    g_autofree char *path = nullptr;

    if (!job->exec || !g_shell_parse_argv(job->exec, nullptr, &words, nullptr) ||
        !g_path_is_absolute(words[0]))
        return;
    path = g_find_program_in_path(words[0]);
    if (!path)
        note(checker, PROBLEM, job->title, "%s is not a program that this user may run", words[0]);
}

static void check_file(struct checker *checker)
{
    const struct source *source = checker->config->source;
    const struct section *section;
    const struct entry *entry;
    const struct job_config *job;

    note(checker, OK, "config", "%s", source->path);
    if (checker->config->handlers->len == 0)
        note(checker, WARNING, "config", "there is no [job TYPE] section, so no job will run");
    ARRAY_EACH (section, source->sections) {
        ARRAY_EACH (entry, section->entries)
            check_secret_mode(checker, entry);
    }
    ARRAY_EACH (job, checker->config->handlers)
        check_program(checker, job);
}

static void check_server(struct checker *checker, PGconn *connection)
{
    static const char sql[] =
        "select pg_backend_pid(), current_setting('fsync'), "
        "least(current_setting('max_connections')::integer - case when rolsuper then 0 "
        "else current_setting('superuser_reserved_connections')::integer end, "
        "case when not rolsuper then nullif(rolconnlimit, -1) end, "
        "case when not rolsuper then nullif(datconnlimit, -1) end) "
        "from pg_roles, pg_database where rolname = session_user and datname = current_database()";
    g_autoptr(GError) error = nullptr;
    g_autoptr(PGresult) row = database_query(connection, sql, 0, nullptr, &error);
    int64_t needed = checker->config->database.pool + 1 +
                     2 * (int64_t)config_needs(checker->config, ROLE_INBOX) + 2;

    if (!row)
        note(checker, PROBLEM, "pool", "%s", error->message);
    else if (pg_integer(row, 0, 0) != PQbackendPID(connection))
        note(checker, OK, "pool", "%s connections to a pooler", NUMBER(needed));
    else if (needed > pg_integer(row, 0, 2))
        note(checker, PROBLEM, "pool",
             "the pool and the other daemons need %s connections, and max_connections or a "
             "connection "
             "limit leaves this role %s",
             NUMBER(needed), pg_value(row, 0, 2));
    else
        note(checker, OK, "pool", "%s of at most %s connections", NUMBER(needed),
             pg_value(row, 0, 2));
    if (row && same(pg_value(row, 0, 1), "off"))
        note(checker, WARNING, "database", "fsync is off, so a power cut can undo finished jobs");
}

static bool check_shadowing(PGconn *connection, const struct job_config *job, GError **error)
{
    g_autoptr(PGresult) rows =
        database_query(connection, "select lockstep.shadowed_arguments($1)", 1, &job->sql, error);
    const char *name = rows && PQntuples(rows) > 0 ? pg_value(rows, 0, 0) : nullptr;

    if (name)
        return fail(error,
                    "the argument %s of %s is named like the column it is compared with, so the "
                    "column is compared with itself; call it p_%s",
                    name, job->sql, name);
    return rows != nullptr;
}

/* The server reads the whole call, and runs nothing. */
static bool check_call(PGconn *connection, struct signature *signature, GError **error)
{
    g_autofree char *all = g_strnfill(signature->input_count, '+');
    const char *sql = signature_statement(signature, all)->sql;
    g_autoptr(PGresult) result =
        database_result(connection, PQprepare(connection, "", sql, 0, nullptr), error);

    return result != nullptr;
}

static const char *handler_name(const struct job_config *job)
{
    if (job->kind == HANDLER_SQL || job->kind == HANDLER_ROUTED)
        return job->kind == HANDLER_SQL ? "" : "routed by the task's headers";
    return or_else(job->http, or_else(job->exec, job->dispatch));
}

static void check_job(struct checker *checker, PGconn *connection, const struct job_config *job)
{
    const char *subject = job->title;
    g_autoptr(GError) error = nullptr;
    g_autoptr(signature_t) signature = handler_read(connection, job, &error);
    g_autoptr(json_object) variables = signature ? signature_variables(signature) : nullptr;

    if (signature && check_shadowing(connection, job, &error) &&
        check_call(connection, signature, &error))
        note(checker, OK, subject, "%s%s%s, with the variables %s", handler_name(job),
             job->apply && job->kind != HANDLER_SQL ? ", applied by " : "",
             job->apply || job->kind == HANDLER_SQL ? signature->name : "",
             variables ? json_text(variables) : "*");
    else
        note(checker, PROBLEM, subject, "%s", error->message);
}

static void check_query(struct checker *checker, PGconn *connection, const char *kind,
                        const char *name, const char *writer, const char *const values[3])
{
    g_autofree char *subject = g_strjoin(" ", kind, name, nullptr);
    g_autoptr(GError) error = nullptr;
    g_autoptr(PGresult) query =
        database_query(connection, writer, values[1] ? 3 : 1, values, &error);

    if (query && database_execute(connection, pg_value(query, 0, 0), &error))
        note(checker, OK, subject, "%s", values[0]);
    else
        note(checker, PROBLEM, subject, "%s", error->message);
}

static void check_reconciler(struct checker *checker, PGconn *connection)
{
    const struct process_config *process;
    const struct check_config *check;

    ARRAY_EACH (process, checker->config->processes)
        check_query(
            checker, connection, "process", process->name,
            "select format('select %I, %I from %s limit 0', $2::text, $3::text, $1::regclass)",
            (const char *[]){process->table, process->id_column, process->status_column});
    ARRAY_EACH (check, checker->config->checks)
        check_query(checker, connection, "check", check->name,
                    "select format('select business_id, detail from %s() limit 0', $1::regproc)",
                    (const char *[3]){check->sql});
}

static void check_roles(struct checker *checker, PGconn *connection)
{
    g_autoptr(PGresult) missing =
        database_query(connection,
                       "select from pg_roles where rolname in ('lockstep_app', 'lockstep_reader') "
                       "having count(*) < 2",
                       0, nullptr, nullptr);

    if (missing && PQntuples(missing) > 0)
        note(checker, OK, "roles",
             "for other roles to use the SQL interface, have an administrator create the roles "
             "lockstep_app and lockstep_reader, and run migrate again");
}

static void check_database(struct checker *checker)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(PGconn) connection = database_connect(checker->config, &error);
    const struct job_config *job;

    if (!connection) {
        note(checker, PROBLEM, "database", "%s", error->message);
        return;
    }
    note(checker, OK, "database", "%s as %s, PostgreSQL %d", PQdb(connection), PQuser(connection),
         PQserverVersion(connection) / 10000);
    check_server(checker, connection);
    if (!database_greet(connection, checker->config, &error)) {
        note(checker, PROBLEM, "schema", "%s", error->message);
        return;
    }
    note(checker, OK, "schema", "migrated, with the grants that lockstepd needs");
    check_roles(checker, connection);
    ARRAY_EACH (job, checker->config->handlers)
        check_job(checker, connection, job);
    check_reconciler(checker, connection);
}

static void check_engine(struct checker *checker, const struct engine_config *config)
{
    g_autofree char *subject = g_strconcat("engine ", config->name, nullptr);
    struct engine *engine = engine_for(config);
    g_autoptr(GError) error = nullptr;

    if (engine_check(engine, &error))
        note(checker, OK, subject, "%s answers%s%s", engine->base_url,
             engine->version ? " as version " : "", or_else(engine->version, ""));
    else
        note(checker, PROBLEM, subject, "%s", error->message);
}

bool command_check(const struct invocation *invocation, GError **error)
{
    g_autoptr(json_object) results = json_object_new_array();
    struct checker checker = {invocation->config, invocation->json, results};
    const struct engine_config *engine;

    check_file(&checker);
    if (!invocation->offline) {
        check_database(&checker);
        ARRAY_EACH (engine, invocation->config->engines)
            check_engine(&checker, engine);
    }
    if (invocation->json)
        output_json(results);
    return checker.problems == 0 ||
           fail(error, "%d problem%s", checker.problems, checker.problems == 1 ? "" : "s");
}
