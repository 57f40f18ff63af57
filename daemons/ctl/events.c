/* lockstepctl outbox and inbox, with retry and skip */
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/repair.h"

#include <sysexits.h>

#define FILTERS                                                                                    \
    "($3::text is null or status = $3) and ($4::text is null or business_id = $4) "                \
    "and ($5::text is null or %2$s = $5) and ($6::text[] is null or %3$s = any ($6::%4$s[])) "     \
    "and %5$s "

/* Those that need a person come first among the unfinished, and the latest among the rest. */
#define LISTED                                                                                     \
    "from lockstep.%1$s_events where " FILTERS "and ($1 or finished_at is null) "                  \
    "order by finished_at desc, status not in ('dead', 'unknown'), position limit $2"

#define LIST                                                                                       \
    "select to_jsonb(e) - 'body' || jsonb_build_object('why', why, 'blocks', blocks) "             \
    "from (select * " LISTED ") as e "                                                             \
    "left join lateral %6$s as x on finished_at is null order by position"

#define REPAIR                                                                                     \
    "with chosen as materialized (select e from lockstep.%1$s_events e where " FILTERS             \
    "order by position) select to_jsonb(e) - '{body, payload}'::text[] || to_jsonb(r) "            \
    "from chosen, lateral (select lockstep.%1$s_repair($7, e, " OPERATOR_AND_REASON                \
    ") as refusal) as r"

static const struct box {
    const char *name;
    const char *filter, *id, *id_type;       /* columns */
    const char *unfinished, *of_business_id; /* conditions that an index answers */
    const char *explain;
    const char *statuses[10];
    const char *listed[10], *repaired[8];
} outbox = {"outbox",
            "key",
            "id",
            "uuid",
            "finished_at is null",
            "business_id = $4",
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
           "(source, event_id) in (select source, event_id from lockstep.inbox_queue "
           "union select source, event_id from lockstep.inbox_records where unreadable)",
           "coalesce(business_id, correlation_key, event_id) collate \"C\" = $4",
           "lockstep.inbox_explain(e)",
           {"pending", "processed", "ignored", "dead", "skipped"},
           {"source", "event_id", "business_id", "status", "attempts", "blocks", "why", "detail"},
           {"source", "event_id", "business_id", "status", "result"}};

static bool has_filter(const struct invocation *invocation)
{
    return invocation->status || invocation->business_id || invocation->key || invocation->source;
}

/* A condition that follows from the filters, and spares a look at every finished event. */
static const char *shortcut(const struct box *box, const struct invocation *invocation)
{
    static const char *const unfinished[] = {"pending", "waiting", "dead", nullptr};

    if (invocation->business_id)
        return box->of_business_id;
    if (invocation->status)
        return g_strv_contains(unfinished, invocation->status) ? box->unfinished : "true";
    return invocation->all || has_filter(invocation) || invocation->arguments[0] ? "true"
                                                                                 : box->unfinished;
}

static bool list(const struct box *box, const struct invocation *invocation, GError **error)
{
    const char *condition = shortcut(box, invocation);
    /* The outbox's view parses the payload of each row that is read whole. */
    g_autofree char *chosen =
        box == &outbox ? g_strdup_printf("id = any (array(select id " LISTED "))", box->name,
                                         box->filter, box->id, box->id_type, condition)
                       : nullptr;
    g_autofree char *sql = g_strdup_printf(LIST, box->name, box->filter, box->id, box->id_type,
                                           or_else(chosen, condition), box->explain);
    const char *values[] = {invocation->all || has_filter(invocation) ? "t" : "f",
                            NUMBER(invocation->limit ? invocation->limit : DEFAULT_LIMIT),
                            invocation->status,
                            invocation->business_id,
                            or_else(invocation->key, invocation->source),
                            nullptr};
    g_autoptr(PGconn) connection = check_status(box->statuses, invocation->status, error)
                                       ? database_open_to_read(invocation->config, error)
                                       : nullptr;
    g_autoptr(json_object) events =
        connection ? database_objects(connection, sql, G_N_ELEMENTS(values), values, error)
                   : nullptr;

    if (events)
        output_rows(events, invocation->json, box->listed);
    return events != nullptr;
}

static bool check_repair(const struct box *box, const struct invocation *invocation, GError **error)
{
    for (char **id = invocation->arguments; *id; id++) {
        if (same(box->id_type, "uuid") && !g_uuid_string_is_valid(*id))
            return fail(error, "%s is not an event's id", *id);
    }
    if (!invocation->arguments[0] && !has_filter(invocation))
        log_fatal(EX_USAGE, "name the events, by id or with --status, --business-id or --%s",
                  box->filter);
    repair_needs_reason(invocation);
    return check_status(box->statuses, invocation->status, error);
}

static bool repair(const struct box *box, const struct invocation *invocation, const char *action,
                   GError **error)
{
    size_t named = g_strv_length(invocation->arguments);
    g_autofree char *sql = g_strdup_printf(REPAIR, box->name, box->filter, box->id, box->id_type,
                                           shortcut(box, invocation));
    g_autofree char *ids = repair_ids(invocation, named);
    const char *values[] = {invocation->status, invocation->business_id,
                            or_else(invocation->key, invocation->source), ids, action};
    g_autoptr(PGconn) connection =
        check_repair(box, invocation, error) ? database_open(invocation->config, error) : nullptr;
    g_autoptr(json_object) events =
        connection ? repair_run(invocation, connection, sql, G_N_ELEMENTS(values), values, error)
                   : nullptr;

    return events && repair_judge(repair_print(invocation, events, action, box->repaired), named,
                                  "event", error);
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
