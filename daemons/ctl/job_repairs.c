/* lockstepctl jobs retry, rerun and amend */
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/repair.h"

#include <sysexits.h>

/* $3 to $6 are the ids, the engine, the type and the business id. */
#define ON_RECORDS(repair)                                                                         \
    "with chosen as materialized (select * from lockstep.choose_jobs($3, $4, $5, $6)) "            \
    "select to_jsonb(chosen) || to_jsonb(r) from chosen, lateral (select lockstep." repair         \
    " as refusal) as r"

static const char *const columns[] = {"job_id", "job_type", "business_id", "result", nullptr};

static void check_usage(const struct invocation *invocation, size_t named)
{
    if (named == 0 && !invocation->type && !invocation->business_id)
        log_fatal(EX_USAGE, "name the jobs, by id or with --type or --business-id");
    repair_needs_reason(invocation);
}

/* `change` is JSON for the statement's $7, which comes with --unset as $8; or NULL. */
static bool repair_records(const struct invocation *invocation, const char *action, const char *sql,
                           const char *change, GError **error)
{
    size_t named = g_strv_length(invocation->arguments) - (change != nullptr);
    g_autofree char *ids = repair_ids(invocation, named);
    const char *values[] = {ids,    invocation->engine, invocation->type, invocation->business_id,
                            change, invocation->unset};
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(json_object) jobs = nullptr;
    size_t done;

    check_usage(invocation, named);
    connection = database_open(invocation->config, error);
    if (connection)
        jobs = repair_run(invocation, connection, sql, change ? 6 : 4, values, error);
    if (!jobs)
        return false;
    done = repair_print(invocation, jobs, action, columns);
    if (done > 0 && !invocation->json && !invocation->dry_run)
        output_line("This takes effect when the engine next offers a job. One that has an "
                    "incident needs lockstepctl jobs retry for that.");
    return repair_judge(done, named, "job", error);
}

bool command_jobs_rerun(const struct invocation *invocation, GError **error)
{
    return repair_records(invocation, "rerun",
                          ON_RECORDS("rerun_job(engine, job_id, " OPERATOR_AND_REASON ")"), nullptr,
                          error);
}

bool command_jobs_amend(const struct invocation *invocation, GError **error)
{
    const char *text = invocation->arguments[g_strv_length(invocation->arguments) - 1];
    g_autoptr(json_object) variables = nullptr;

    if (!json_parse(text, strlen(text), &variables, nullptr) ||
        !json_object_is_type(variables, json_type_object))
        return fail(error, "the last argument must be a JSON object, such as '{\"total\": 12}'");
    return repair_records(
        invocation, "amend",
        ON_RECORDS(
            "amend_job(engine, job_id, $7, regexp_split_to_array($8, ' *, *'), " OPERATOR_AND_REASON
            ")"),
        text, error);
}

/* Jobs of types that this config does not serve are another worker's business. */
static bool add_stuck_jobs(const struct invocation *invocation, struct engine *engine,
                           json_object *jobs, GError **error)
{
    g_autoptr(json_object) stuck = engine_list(engine, engine->dialect->census->stuck_jobs,
                                               json_object_new_object(), "job_id", error);
    json_object *job;

    JSON_EACH (job, stuck) {
        const char *type = json_string(job, "job_type");
        const struct job_config *config = type ? config_job(invocation->config, type) : nullptr;

        if (!config || !config_job_uses(config, engine->config) ||
            !same(or_else(invocation->type, type), type))
            continue;
        if (invocation->arguments[0] && !g_strv_contains((const char *const *)invocation->arguments,
                                                         json_string(job, "job_id")))
            continue;
        json_set_string(job, "engine", engine->config->name);
        json_set_integer(job, "retries", config->retries);
        json_object_array_add(jobs, json_object_get(job));
    }
    return stuck != nullptr;
}

static json_object *find_stuck_jobs(const struct invocation *invocation, PGconn *connection,
                                    GError **error)
{
    static const char sql[] =
        "select job || jsonb_build_object('business_id', id) from jsonb_array_elements($1) as job, "
        "coalesce(lockstep.business_id_of_job(job->>'engine', job->>'job_id', "
        "job->>'instance_id'), job->>'key') as id where $2::text is null or id = $2";
    g_autoptr(GPtrArray) engines = engines_named(invocation->config, invocation->engine, error);
    g_autoptr(json_object) jobs = json_object_new_array();
    struct engine *engine;

    if (!engines)
        return nullptr;
    ARRAY_EACH (engine, engines) {
        if (!add_stuck_jobs(invocation, engine, jobs, error))
            return nullptr;
    }
    return database_objects(connection, sql, 2,
                            (const char *[]){json_text(jobs), invocation->business_id}, error);
}

static bool audit(const struct invocation *invocation, PGconn *connection, json_object *job,
                  const char *action, GError **error)
{
    const char *values[] = {
        action, json_string(job, "job_id"),
        or_else(json_string(job, "business_id"), json_string(job, "instance_id"))};
    g_autoptr(json_object) rows = repair_run(
        invocation, connection, "select lockstep.audit($3, $4, $5, " OPERATOR_AND_REASON ")",
        G_N_ELEMENTS(values), values, error);

    return rows != nullptr;
}

/* The audit row comes first, so that nothing is done without one. */
static bool retry(const struct invocation *invocation, PGconn *connection, json_object *job,
                  GError **error)
{
    struct engine *engine =
        engine_for(config_engine(invocation->config, json_string(job, "engine")));
    g_autoptr(GError) trouble = nullptr;
    g_autoptr(json_object) answer = nullptr;

    if (!audit(invocation, connection, job, "jobs retry", error))
        return false;
    answer =
        engine_ask(engine, engine->dialect->census->revive_job, json_object_get(job), &trouble);
    if (answer)
        return true;
    json_set_string(job, "refusal", trouble->message);
    return audit(invocation, connection, job, "jobs retry unconfirmed", error);
}

bool command_jobs_retry(const struct invocation *invocation, GError **error)
{
    size_t named = g_strv_length(invocation->arguments);
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(json_object) jobs = nullptr;
    json_object *job;

    check_usage(invocation, named);
    if (invocation->type && !config_job(invocation->config, invocation->type))
        return fail(error, "the config has no [job %s]", invocation->type);
    connection = database_open(invocation->config, error);
    jobs = connection ? find_stuck_jobs(invocation, connection, error) : nullptr;
    JSON_EACH (job, jobs) {
        if (!invocation->dry_run && !retry(invocation, connection, job, error))
            return false;
    }
    return jobs && repair_judge(repair_print(invocation, jobs, "retry", columns),
                                MAX(named, json_length(jobs)), "job", error);
}
