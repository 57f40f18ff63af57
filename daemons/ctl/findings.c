/* lockstepctl findings, findings ack and reconcile */
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/repair.h"

#include <stdio.h>
#include <sysexits.h>

#define POLL_US 50000

/* A daemon takes a request up within a second, but may first have to take over from a dead host. */
#define TAKE_UP (20 * SECOND)

static json_object *read_findings(const struct invocation *invocation, PGconn *connection,
                                  GError **error)
{
    static const char sql[] =
        "select to_jsonb(f) from (select * from lockstep.findings where ($1::text is null "
        "or status = $1) and ($2::text is null or kind = $2) and ($3::text is null "
        "or business_id = $3) and ($4 or resolved_at is null) order by status = 'resolved', "
        "status <> 'open', severity <> 'critical', id desc limit $5) as f order by id";
    bool resolved_too = invocation->status ? same(invocation->status, "resolved") : invocation->all;
    const char *values[] = {invocation->status, invocation->kind, invocation->business_id,
                            resolved_too ? "t" : "f",
                            NUMBER(invocation->limit ? invocation->limit : DEFAULT_LIMIT)};

    return database_objects(connection, sql, G_N_ELEMENTS(values), values, error);
}

static void print_findings(json_object *findings)
{
    json_object *finding;

    if (json_length(findings) == 0)
        output_line("no findings");
    JSON_EACH (finding, findings) {
        if (finding_index > 0)
            putchar('\n');
        output_line("finding %s: %s of %s (%s, %s), opened %.19s",
                    NUMBER(json_integer(finding, "id")), json_string(finding, "kind"),
                    or_else(json_string(finding, "business_id"),
                            or_else(json_string(finding, "subject"), "-")),
                    json_string(finding, "severity"), json_string(finding, "status"),
                    json_string(finding, "opened_at"));
        if (json_string(finding, "detail"))
            output_line("  %s", json_string(finding, "detail"));
        if (json_string(finding, "next_step") && !json_string(finding, "resolved_at"))
            output_line("  next: %s", json_string(finding, "next_step"));
    }
}

bool command_findings(const struct invocation *invocation, GError **error)
{
    static const char *const statuses[] = {"open", "acknowledged", "resolved", nullptr};
    g_autoptr(PGconn) connection = check_status(statuses, invocation->status, error)
                                       ? database_open_to_read(invocation->config, error)
                                       : nullptr;
    g_autoptr(json_object) findings =
        connection ? read_findings(invocation, connection, error) : nullptr;

    if (findings)
        (invocation->json ? output_json : print_findings)(findings);
    return findings != nullptr;
}

bool command_findings_ack(const struct invocation *invocation, GError **error)
{
    static const char sql[] =
        "with chosen as materialized (select f from lockstep.findings f where "
        "(id = any ($3::bigint[]) or $3 is null and status = 'open' and resolved_at is null) and "
        "($4::text is null "
        "or kind = $4) and ($5::text is null or business_id = $5) order by id) "
        "select to_jsonb(f) || to_jsonb(r) from chosen, lateral (select "
        "lockstep.finding_repair('ack', f, " OPERATOR_AND_REASON ") as refusal) as r";
    static const char *const columns[] = {"id", "kind", "business_id", "status", "result", nullptr};
    size_t named = g_strv_length(invocation->arguments);
    g_autofree char *ids = repair_ids(invocation, named);
    const char *values[] = {ids, invocation->kind, invocation->business_id};
    g_autoptr(PGconn) connection = nullptr;
    g_autoptr(json_object) rows = nullptr;

    for (char **id = invocation->arguments; *id; id++) {
        if (!g_ascii_string_to_signed(*id, 10, 1, G_MAXINT64, nullptr, nullptr))
            return fail(error, "%s is not a finding's number", *id);
    }
    if (!ids && !invocation->kind && !invocation->business_id)
        log_fatal(EX_USAGE, "name the findings, by number or with --kind or --business-id");
    repair_needs_reason(invocation);
    connection = database_open(invocation->config, error);
    if (connection)
        rows = repair_run(invocation, connection, sql, G_N_ELEMENTS(values), values, error);
    return rows && repair_judge(repair_print(invocation, rows, "acknowledge", columns), named,
                                "finding", error);
}

/* The row of lockstep.reconciliation, once a pass that began after now has finished. */
static json_object *await_pass(PGconn *connection, GError **error)
{
    g_autoptr(PGresult) wanted =
        database_query(connection, "select lockstep.request_pass()", 0, nullptr, error);
    int64_t last_sign = g_get_monotonic_time();

    while (wanted) {
        g_autoptr(json_object) rows = database_objects(
            connection, "select to_jsonb(r) from lockstep.reconciliation r", 0, nullptr, error);
        json_object *state = json_item(rows, 0);

        if (!rows)
            return nullptr;
        if (json_integer(state, "finished_pass") >= pg_integer(wanted, 0, 0))
            return json_object_get(state);
        if (json_flag(state, "running"))
            last_sign = g_get_monotonic_time();
        if ((g_get_monotonic_time() - last_sign) / 1000 > TAKE_UP) {
            (void)fail(error, "no reconciler has begun a pass\nhint: is lockstepd running?");
            return nullptr;
        }
        g_usleep(POLL_US);
    }
    return nullptr;
}

bool command_reconcile(const struct invocation *invocation, GError **error)
{
    g_autoptr(PGconn) connection = database_open(invocation->config, error);
    g_autoptr(json_object) pass = connection ? await_pass(connection, error) : nullptr;
    json_object *findings = pass ? read_findings(invocation, connection, error) : nullptr;

    if (!findings)
        return false;
    json_object_object_add(pass, "findings", findings);
    if (invocation->json) {
        output_json(pass);
    } else {
        output_line("instances looked at: %s; findings opened: %s, resolved: %s",
                    NUMBER(json_integer(pass, "instances")), NUMBER(json_integer(pass, "opened")),
                    NUMBER(json_integer(pass, "resolved")));
        putchar('\n');
        print_findings(findings);
    }
    if (json_string(pass, "problem_detail"))
        return fail(error, "the pass is incomplete: %s: %s",
                    or_else(json_string(pass, "problem"), ""), json_string(pass, "problem_detail"));
    return !json_string(pass, "problem") ||
           fail(error, "the pass is incomplete: %s", json_string(pass, "problem"));
}
