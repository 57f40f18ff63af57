/* An engine that costs almost nothing, so that the worker is the bottleneck. It hands out endless
 * jobs of one type in both dialects and counts the answers. Locks never expire. It also counts
 * what an outbox sends: starts of the process `bench`, and published events. Each instance runs
 * for ever, and gets one user task when the benchmark says so.
 *
 * Usage: endless-engine DELAY_MS
 *   GET /bench/ledger     the counts of jobs
 *   POST /bench/close     hand out no more jobs
 *   POST /bench/shape     jobs get a variable of "noteBytes" and are for the first "orders" orders,
 *                         and a poll that finds none lasts "pollMs"
 *   POST /bench/events    an http destination
 *   GET /bench/arrivals   the counts of starts and events
 *   POST /bench/tasks     show a task in the instances from "first" to "last", numbered by arrival
 */
#include "arrivals.h"
#include "dialect.h"
#include "http.h"
#include "ledger.h"
#include "tasks.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORKER_NAME = 255,
    MAX_DELAY_MS = 1000
};

static const struct dialect *const dialects[] = {&camunda7, &camunda8};
static char *note;

/* The text from a field's value on. A search is enough for the clients' own flat requests. */
static const char *field(const char *json, const char *quoted_name)
{
    const char *name = strstr(json, quoted_name);

    if (!name)
        return "";
    name += strlen(quoted_name);
    return name + strspn(name, ": \"");
}

static void add_notes(const struct dialect *dialect, GString *jobs)
{
    static const char variables[] = "\"variables\":{";
    g_autofree char *with_note =
        g_strconcat(variables, dialect->note_before, note, dialect->note_after, nullptr);

    g_string_replace(jobs, variables, with_note, 0);
}

static void fetch(const struct dialect *dialect, const char *json, struct reply *reply)
{
    const char *name = field(json, dialect->worker_field);
    g_autofree char *worker = g_strndup(name, MIN(strcspn(name, "\""), MAX_WORKER_NAME));
    gint64 lock_ms = strtol(field(json, dialect->lock_field), nullptr, 10);
    guint32 wanted = (guint32)strtoul(field(json, dialect->count_field), nullptr, 10);
    struct batch batch = {
        .worker = worker,
        .deadline_us = g_get_real_time() + lock_ms * G_TIME_SPAN_MILLISECOND,
    };
    guint32 count = ledger_hand_out(strstr(json, "\"touch-order\"") ? wanted : 0, &batch.first);

    batch.end = batch.first + count;
    dialect->write_jobs(reply->body, &batch);
    if (note && count > 0)
        add_notes(dialect, reply->body);
    reply->idle = count == 0;
}

/* Takes a command on an open job; a completion must carry the handler's variable. */
static bool settle(const struct dialect *dialect, const struct request *request)
{
    const char *id = request->path + strlen(dialect->job_path);
    const char *ending = id + strcspn(id, "/");
    guint32 job = dialect->parse_job_id(id);

    for (size_t i = 0; i < MAX_COMMANDS; i++) {
        const struct command *command = &dialect->commands[i];

        if (g_strcmp0(command->ending, ending) != 0 || !ledger_is_open(job))
            continue;
        if (command->verdict == VERDICT_COMPLETED && !strstr(request->body, "\"orderVersion\""))
            return false;
        ledger_settle(job, command->verdict);
        return true;
    }
    return false;
}

static bool serve_probe(const struct dialect *dialect, const struct request *request,
                        struct reply *reply)
{
    for (size_t i = 0; i < MAX_PROBES && dialect->probes[i].path; i++) {
        if (g_str_has_prefix(request->path, dialect->probes[i].path)) {
            g_string_assign(reply->body, dialect->probes[i].reply);
            return true;
        }
    }
    return false;
}

static bool serve_search(const struct dialect *dialect, const struct request *request,
                         struct reply *reply)
{
    for (size_t i = 0; i < MAX_SEARCHES && dialect->searches[i].path; i++) {
        const struct search *search = &dialect->searches[i];

        if (g_str_has_prefix(request->path, search->path) && *request->body) {
            json_object *query = json_tokener_parse(request->body);

            search->write(reply->body, query, request->path + strlen(search->path));
            json_object_put(query);
            return true;
        }
    }
    return false;
}

static bool serve_dialect(const struct dialect *dialect, const struct request *request,
                          struct reply *reply)
{
    if (strcmp(request->path, dialect->fetch_path) == 0)
        fetch(dialect, request->body, reply);
    else if (strcmp(request->path, dialect->start_path) == 0)
        dialect->write_instance(reply->body, arrivals_count(request->body));
    else if (g_str_has_prefix(request->path, dialect->job_path) && settle(dialect, request))
        reply->status = 204;
    else
        return serve_search(dialect, request, reply) || serve_probe(dialect, request, reply);
    return true;
}

static void shape(const char *json)
{
    g_free(note);
    note = g_strnfill(strtoul(field(json, "\"noteBytes\""), nullptr, 10), 'x');
    ledger_limit_orders((guint32)strtoul(field(json, "\"orders\""), nullptr, 10));
    http_hold_polls((int)strtol(field(json, "\"pollMs\""), nullptr, 10));
}

static bool serve_control(const struct request *request, struct reply *reply)
{
    if (strcmp(request->path, "/bench/close") == 0)
        ledger_close();
    else if (strcmp(request->path, "/bench/shape") == 0)
        shape(request->body);
    else if (strcmp(request->path, "/bench/ledger") != 0)
        return false;
    ledger_write_json(reply->body);
    return true;
}

static bool serve_arrivals(const struct request *request, struct reply *reply)
{
    if (strcmp(request->path, "/bench/events") == 0)
        arrivals_count(request->body);
    else if (strcmp(request->path, "/bench/arrivals") == 0)
        arrivals_write_json(reply->body);
    else
        return false;
    return true;
}

static bool serve_tasks(const struct request *request, struct reply *reply)
{
    if (strcmp(request->path, "/bench/tasks") != 0)
        return false;
    g_string_printf(reply->body, "%.6f", (double)g_get_monotonic_time() / G_USEC_PER_SEC);
    tasks_show((guint32)strtoul(field(request->body, "\"first\""), nullptr, 10),
               (guint32)strtoul(field(request->body, "\"last\""), nullptr, 10));
    return true;
}

static void serve(const struct request *request, struct reply *reply)
{
    reply->status = 200;
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        if (serve_dialect(dialects[i], request, reply))
            return;
    }
    if (serve_control(request, reply) || serve_arrivals(request, reply) ||
        serve_tasks(request, reply))
        return;
    warnx("refused %s %s %s", request->method, request->path, request->body);
    ledger_count_refusal();
    reply->status = 404;
    g_string_assign(reply->body, "{\"type\":\"RestException\",\"title\":\"NOT_FOUND\"}");
}

int main(int argc, char **argv)
{
    gint64 delay_ms = 0;

    if (argc != 2 || !g_ascii_string_to_signed(argv[1], 10, 0, MAX_DELAY_MS, &delay_ms, nullptr))
        errx(EXIT_FAILURE, "usage: endless-engine DELAY_MS");
    http_serve(serve, (int)delay_ms);
}
