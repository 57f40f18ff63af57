#include "daemons/ctl/repair.h"

#include "common/base/log.h"
#include "daemons/ctl/output.h"

#include <sysexits.h>

void repair_needs_reason(const struct invocation *invocation)
{
    const char *reason = or_else(invocation->reason, "");

    if (!invocation->dry_run && !reason[strspn(reason, " \t\n")])
        log_fatal(EX_USAGE, "say why with --reason; it goes into lockstep.operator_actions");
}

char *repair_ids(const struct invocation *invocation, size_t count)
{
    GString *ids = g_string_new(nullptr);

    for (size_t i = 0; i < count; i++)
        pg_array_append(ids, invocation->arguments[i]);
    return g_string_free(ids, count == 0);
}

json_object *repair_run(const struct invocation *invocation, PGconn *connection, const char *sql,
                        int count, const char *const *values, GError **error)
{
    g_autofree const char **all = g_new(const char *, count + 2);
    g_autoptr(json_object) rows = nullptr;

    all[0] = or_else(g_getenv("SUDO_USER"), g_get_user_name());
    all[1] = or_else(invocation->reason, "");
    for (int i = 0; i < count; i++)
        all[i + 2] = values[i];
    if (!database_execute(connection, "begin isolation level read committed", error))
        return nullptr;
    rows = database_objects(connection, sql, count + 2, all, error);
    if (!rows || !database_execute(connection, invocation->dry_run ? "rollback" : "commit", error))
        return nullptr;
    return g_steal_pointer(&rows);
}

size_t repair_print(const struct invocation *invocation, json_object *rows, const char *action,
                    const char *const *columns)
{
    g_autofree char *result = g_strconcat(invocation->dry_run ? "would " : "", action, nullptr);
    json_object *row;
    size_t done = 0;

    JSON_EACH (row, rows) {
        const char *refusal = json_string(row, "refusal");

        done += !refusal;
        json_set_flag(row, "done", !refusal);
        json_set_string(row, "result", or_else(refusal, result));
        json_object_object_del(row, "refusal");
    }
    output_rows(rows, invocation->json, columns);
    return done;
}

bool repair_judge(size_t done, size_t named, const char *noun, GError **error)
{
    if (done == 0)
        return fail(error, "there is no such %s to which this applies", noun);
    return done >= named || fail(error, "it does not apply to every %s that was named", noun);
}
