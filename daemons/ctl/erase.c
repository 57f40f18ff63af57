/* lockstepctl erase */
#include "common/base/text.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/repair.h"

bool command_erase(const struct invocation *invocation, GError **error)
{
    static const char sql[] =
        "select to_jsonb(e) from lockstep.erase($3, " OPERATOR_AND_REASON ") as e";
    const char *id = invocation->arguments[0];
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(json_object) counts = nullptr;
    json_object *count;
    int64_t kept = 0;

    repair_needs_reason(invocation);
    connection = database_open(invocation->config, error);
    counts = connection ? repair_run(invocation, connection, sql, 1, &id, error) : nullptr;
    if (!counts)
        return false;
    if (json_length(counts) == 0)
        return fail(error, "nothing is stored for the business id %s", id);
    output_rows(counts, invocation->json,
                (const char *[]){"what", "erased", "kept", "why", nullptr});
    if (invocation->dry_run && !invocation->json)
        output_line("a dry run: nothing has changed");
    JSON_EACH (count, counts)
        kept += json_integer(count, "kept");
    return kept == 0 ||
           fail(error, "unfinished work still needs what was kept\n"
                       "hint: lockstepctl trace shows it; erase again once it is over");
}
