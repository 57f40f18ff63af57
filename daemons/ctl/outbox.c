/* lockstepctl outbox, with retry and skip */
#include "common/base/log.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#include <sysexits.h>

#define FILTERS                                                                                    \
    "($1::text is null or status = $1) and ($2::text is null or business_id = $2) "                \
    "and ($3::text is null or key = $3) and ($4::uuid[] is null or id = any ($4)) "

static bool has_filter(const struct invocation *invocation)
{
    return invocation->status || invocation->business_id || invocation->key;
}

static bool check_status(const char *status, GError **error)
{
    static const char *const statuses[] = {"pending", "waiting", "accepted", "delivered", "expired",
                                           "late",    "unknown", "dead",     "skipped",   NULL};
    g_autofree char *all = g_strjoinv(", ", (char **)statuses);

    return !status || g_strv_contains(statuses, status) ||
           fail(error, "there is no status %s; there are %s", status, all);
}

bool command_outbox(const struct invocation *invocation, GError **error)
{
    /* Those that need a person come first among the unfinished, and the latest among the rest. */
    static const char sql[] =
        "select row_to_json(listed) from (select e.*, x.why, x.blocks from ("
        "select * from lockstep.outbox_events where " FILTERS "and ($5 or finished_at is null) "
        "order by finished_at desc, status not in ('dead', 'unknown'), position limit $6) as e "
        "left join lateral lockstep.outbox_explain(coalesce('engine:' || engine, "
        "'destination:' || destination), key, position) as x on finished_at is null "
        "order by position) as listed";
    const char *values[] = {invocation->status,
                            invocation->business_id,
                            invocation->key,
                            NULL,
                            invocation->all || has_filter(invocation) ? "t" : "f",
                            NUMBER(invocation->limit ? invocation->limit : DEFAULT_LIMIT)};
    g_autoptr(PGconn) connection = check_status(invocation->status, error)
                                       ? database_connect(invocation->config, error)
                                       : NULL;
    g_autoptr(json_object) events =
        connection ? database_objects(connection, sql, G_N_ELEMENTS(values), values, error) : NULL;

    if (events)
        output_rows(events, invocation->json,
                    (const char *[]){"id", "kind", "name", "key", "status", "attempts", "blocks",
                                     "why", "detail", NULL});
    return events != NULL;
}

static bool check_repair(const struct invocation *invocation, GString *ids, GError **error)
{
    for (char **id = invocation->arguments; *id; id++) {
        if (!g_uuid_string_is_valid(*id))
            return fail(error, "%s is not an event's id", *id);
        pg_array_append(ids, *id);
    }
    if (ids->len == 0 && !has_filter(invocation))
        log_fatal(EX_USAGE, "name the events, by id or with --status, --business-id or --key");
    if (!invocation->dry_run && !*or_else(invocation->reason, ""))
        log_fatal(EX_USAGE, "say why with --reason; it goes into lockstep.operator_actions");
    return check_status(invocation->status, error);
}

static bool report_repairs(const struct invocation *invocation, json_object *events, GError **error)
{
    json_object *event;
    size_t done = 0;

    JSON_EACH (event, events)
        done += json_flag(event, "done");
    output_rows(events, invocation->json,
                (const char *[]){"id", "kind", "name", "key", "status", "result", NULL});
    if (done == 0)
        return fail(error, "there is no such event to which this applies");
    return done >= g_strv_length(invocation->arguments) ||
           fail(error, "it does not apply to every event that was named");
}

static bool repair(const struct invocation *invocation, const char *action, GError **error)
{
    static const char sql[] =
        "with chosen as materialized (select e from lockstep.outbox_events e where " FILTERS
        "order by position) select json_build_object('id', (e).id, 'kind', (e).kind, "
        "'name', (e).name, 'key', (e).key, 'status', (e).status, 'done', refusal is null, "
        "'result', coalesce(refusal, $8)) "
        "from chosen, lockstep.outbox_repair($5, e, $6 || ' as ' || session_user, $7) as refusal";
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autofree char *result = g_strconcat(invocation->dry_run ? "would " : "", action, NULL);
    g_autoptr(PGconn) connection = NULL;
    g_autoptr(json_object) events = NULL;

    if (!check_repair(invocation, ids, error))
        return false;
    connection = database_connect(invocation->config, error);
    if (!connection || !database_execute(connection, "begin isolation level read committed", error))
        return false;
    events = database_objects(connection, sql, 8,
                              (const char *[]){invocation->status, invocation->business_id,
                                               invocation->key, ids->len ? ids->str : NULL, action,
                                               or_else(g_getenv("SUDO_USER"), g_get_user_name()),
                                               or_else(invocation->reason, ""), result},
                              error);
    return events &&
           database_execute(connection, invocation->dry_run ? "rollback" : "commit", error) &&
           report_repairs(invocation, events, error);
}

bool command_outbox_retry(const struct invocation *invocation, GError **error)
{
    return repair(invocation, "retry", error);
}

bool command_outbox_skip(const struct invocation *invocation, GError **error)
{
    return repair(invocation, "skip", error);
}
