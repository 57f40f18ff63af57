/* lockstepctl jobs */
#include "common/base/text.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

static const struct listing {
    const char *view, *table, *key;
    const char *order;
    const char *columns[10];
} processed = {"processed_jobs",
               "job_records",
               "job_id, engine",
               "processed_at",
               {"processed_at", "job_type", "business_id", "job_id", "outcome", "replays",
                "engine_answer", "engine_detail"}},
  failed = {"job_failures",
            "failure_records",
            "reference",
            "reference",
            {"reference", "failed_at", "job_type", "business_id", "job_id", "retries", "sqlstate",
             "message", "detail"}};

bool command_jobs(const struct invocation *invocation, GError **error)
{
    const struct listing *listing = invocation->failed ? &failed : &processed;
    const char *values[] = {invocation->type, invocation->business_id, invocation->job,
                            NUMBER(invocation->limit ? invocation->limit : DEFAULT_LIMIT)};
    /* The table chooses the rows, since the view looks up the engine's answer for each. */
    g_autofree char *sql = g_strdup_printf(
        "select row_to_json(latest) from lockstep.%1$s latest where (%4$s) in ("
        "select %4$s from lockstep.%3$s "
        "where ($1::text is null or job_type = $1) and ($2::text is null or business_id = $2 "
        "and coalesce(business_id, instance_id) collate \"C\" = $2) "
        "and ($3::text is null or job_id = $3) order by %2$s desc limit $4) order by %2$s",
        listing->view, listing->order, listing->table, listing->key);
    g_autoptr(PGconn) connection = database_open_to_read(invocation->config, error);
    g_autoptr(json_object) jobs =
        connection ? database_objects(connection, sql, G_N_ELEMENTS(values), values, error)
                   : nullptr;

    if (jobs)
        output_rows(jobs, invocation->json, listing->columns);
    return jobs != nullptr;
}
