/* lockstepctl outbox and inbox, with retry and skip */
#include "common/base/log.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#include <sysexits.h>

#define FILTERS                                                                                    \
    "($1::text is null or status = $1) and ($2::text is null or business_id = $2) "                \
    "and ($3::text is null or %2$s = $3) and ($4::text[] is null or %3$s = any ($4::%4$s[])) "

/* Those that need a person come first among the unfinished, and the latest among the rest. */
#define LIST                                                                                       \
    "select to_jsonb(e) - 'body' || jsonb_build_object('why', why, 'blocks', blocks) from ("       \
    "select * from lockstep.%1$s_events where " FILTERS "and ($5 or finished_at is null) "         \
    "order by finished_at desc, status not in ('dead', 'unknown'), position limit $6) as e "       \
    "left join lateral %5$s as x on finished_at is null order by position"

#define REPAIR                                                                                     \
    "with chosen as materialized (select e from lockstep.%1$s_events e where " FILTERS             \
    "order by position) select to_jsonb(e) - '{body, payload}'::text[] || jsonb_build_object("     \
    "'done', refusal is null, 'result', coalesce(refusal, $8)) "                                   \
    "from chosen, lockstep.%1$s_repair($5, e, $6 || ' as ' || session_user, $7) as refusal"

static const struct box {
    const char *name;
    const char *filter, *id, *id_type; /* columns */
    const char *explain;
    const char *statuses[10];
    const char *listed[10], *repaired[8];
} outbox = {"outbox",
            "key",
            "id",
            "uuid",
            "lockstep.outbox_explain(coalesce('engine:' || engine, 'destination:' || destination), "
            "key, position)",
            {"pending", "waiting", "accepted", "delivered", "expired", "late", "unknown", "dead",
             "skipped"},
            {"id", "kind", "name", "key", "status", "attempts", "blocks", "why", "detail"},
            {"id", "kind", "name", "key", "status", "result"}},
  inbox = {"inbox",
           "source",
           "event_id",
           "text",
           "lockstep.inbox_explain(e)",
           {"pending", "processed", "ignored", "dead", "skipped"},
           {"source", "event_id", "business_id", "status", "attempts", "blocks", "why", "detail"},
           {"source", "event_id", "business_id", "status", "result"}};

static bool has_filter(const struct invocation *invocation)
{
    return invocation->status || invocation->business_id || invocation->key || invocation->source;
}

static bool check_status(const struct box *box, const char *status, GError **error)
{
    g_autofree char *all = g_strjoinv(", ", (char **)box->statuses);

    return !status || g_strv_contains(box->statuses, status) ||
           fail(error, "there is no status %s; there are %s", status, all);
}

static bool list(const struct box *box, const struct invocation *invocation, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf(LIST, box->name, box->filter, box->id, box->id_type, box->explain);
    const char *values[] = {invocation->status,
                            invocation->business_id,
                            or_else(invocation->key, invocation->source),
                            NULL,
                            invocation->all || has_filter(invocation) ? "t" : "f",
                            NUMBER(invocation->limit ? invocation->limit : DEFAULT_LIMIT)};
    g_autoptr(PGconn) connection = check_status(box, invocation->status, error)
                                       ? database_connect(invocation->config, error)
                                       : NULL;
    g_autoptr(json_object) events =
        connection ? database_objects(connection, sql, G_N_ELEMENTS(values), values, error) : NULL;

    if (events)
        output_rows(events, invocation->json, box->listed);
    return events != NULL;
}

static bool check_repair(const struct box *box, const struct invocation *invocation, GString *ids,
                         GError **error)
{
    for (char **id = invocation->arguments; *id; id++) {
        if (same(box->id_type, "uuid") && !g_uuid_string_is_valid(*id))
            return fail(error, "%s is not an event's id", *id);
        pg_array_append(ids, *id);
    }
    if (ids->len == 0 && !has_filter(invocation))
        log_fatal(EX_USAGE, "name the events, by id or with --status, --business-id or --%s",
                  box->filter);
    if (!invocation->dry_run && !*or_else(invocation->reason, ""))
        log_fatal(EX_USAGE, "say why with --reason; it goes into lockstep.operator_actions");
    return check_status(box, invocation->status, error);
}

static bool report_repairs(const struct box *box, const struct invocation *invocation,
                           json_object *events, GError **error)
{
    json_object *event;
    size_t done = 0;

    JSON_EACH (event, events)
        done += json_flag(event, "done");
    output_rows(events, invocation->json, box->repaired);
    if (done == 0)
        return fail(error, "there is no such event to which this applies");
    return done >= g_strv_length(invocation->arguments) ||
           fail(error, "it does not apply to every event that was named");
}

static bool repair(const struct box *box, const struct invocation *invocation, const char *action,
                   GError **error)
{
    g_autofree char *sql = g_strdup_printf(REPAIR, box->name, box->filter, box->id, box->id_type);
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autofree char *result = g_strconcat(invocation->dry_run ? "would " : "", action, NULL);
    g_autoptr(PGconn) connection = NULL;
    g_autoptr(json_object) events = NULL;

    if (!check_repair(box, invocation, ids, error))
        return false;
    connection = database_connect(invocation->config, error);
    if (!connection || !database_execute(connection, "begin isolation level read committed", error))
        return false;
    events = database_objects(connection, sql, 8,
                              (const char *[]){invocation->status, invocation->business_id,
                                               or_else(invocation->key, invocation->source),
                                               ids->len ? ids->str : NULL, action,
                                               or_else(g_getenv("SUDO_USER"), g_get_user_name()),
                                               or_else(invocation->reason, ""), result},
                              error);
    return events &&
           database_execute(connection, invocation->dry_run ? "rollback" : "commit", error) &&
           report_repairs(box, invocation, events, error);
}

bool command_outbox(const struct invocation *invocation, GError **error)
{
    return list(&outbox, invocation, error);
}

bool command_outbox_retry(const struct invocation *invocation, GError **error)
{
    return repair(&outbox, invocation, "retry", error);
}

bool command_outbox_skip(const struct invocation *invocation, GError **error)
{
    return repair(&outbox, invocation, "skip", error);
}

bool command_inbox(const struct invocation *invocation, GError **error)
{
    return list(&inbox, invocation, error);
}

bool command_inbox_retry(const struct invocation *invocation, GError **error)
{
    return repair(&inbox, invocation, "retry", error);
}

bool command_inbox_skip(const struct invocation *invocation, GError **error)
{
    return repair(&inbox, invocation, "skip", error);
}
