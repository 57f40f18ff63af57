#include "daemons/ctl/handlers.h"

#include "daemons/ctl/servers.h"

struct signature *handler_read(PGconn *connection, const struct job_config *job, GError **error)
{
    const char *values[] = {job->sql, job->variable_case == CASE_CAMEL ? "t" : "f",
                            signature_use_name(job)};
    g_autoptr(PGresult) rows = database_query(
        connection, "select lockstep.describe_function($1, $2, $3)", 3, values, error);

    return rows ? signature_new(job, pg_value(rows, 0, 0), error) : nullptr;
}
