#include "daemons/supervisor/status.h"

#include "common/base/text.h"
#include "daemons/supervisor/crew.h"
#include "daemons/supervisor/exposition.h"

#include <unistd.h>

#define PATIENCE 500

struct waiter {
    status_done *done;
    void *arg;
    int64_t serial;
};

static GQueue waiters;
static struct timer patience;

/* Children on their way out still count, but no longer speak for the service. Ages do not add up.
 */
static void merge(json_object *into, json_object *from, bool counts_only)
{
    if (!json_object_is_type(from, json_type_object))
        return;
    json_object_object_foreach (from, key, value) {
        if (json_object_is_type(value, json_type_object))
            merge(json_member(into, key), value, counts_only);
        else if (into && json_object_is_type(value, json_type_int) && !g_str_has_suffix(key, "_ms"))
            json_set_integer(into, key, json_integer(into, key) + json_object_get_int64(value));
        else if (into && !counts_only)
            json_object_object_add(into, key, json_object_get(value));
    }
}

static json_object *set_state(json_object *part, const char *state, const char *detail)
{
    json_set_string(part, "state", state);
    json_set_string(part, "detail", detail);
    return part;
}

static void add_server_blanks(json_object *status)
{
    json_object *database = set_state(json_section(status, "database"), "connecting", "");
    json_object *engines = json_section(status, "engines");
    json_object *outbox = set_state(json_section(status, "outbox"), "connecting", "");
    json_object *destinations = json_section(status, "destinations");
    const struct destination_config *destination;
    const struct engine_config *engine;
    const struct source_config *source;
    json_object *sources = json_section(status, "sources");

    json_set_integer(database, "connections", 0);
    set_state(json_section(status, "reconciler"), "connecting", "");
    if (config_needs(crew.config, ROLE_INBOX))
        set_state(json_section(status, "inbox"), "connecting", "");
    json_set_integer(outbox, "pending", 0);
    json_set_integer(outbox, "oldest_ms", 0);
    ARRAY_EACH (destination, crew.config->destinations)
        set_state(json_section(destinations, destination->name), "connecting", "");
    ARRAY_EACH (source, crew.config->sources) {
        if (source->endpoint.type != PROTOCOL_HTTP)
            set_state(json_section(sources, source->handler.name), "connecting", "");
    }
    ARRAY_EACH (engine, crew.config->engines)
        set_state(json_section(engines, engine->name), "connecting", "");
}

static void add_job_blanks(json_object *jobs, json_object *handlers)
{
    const struct job_config *config;

    ARRAY_EACH (config, crew.config->handlers) {
        json_object *job = set_state(config->use == USE_JOB && !config->route
                                         ? json_section(jobs, config->name)
                                         : json_section(handlers, config->title),
                                     "waiting", "");

        json_set_integer(job, "held", 0);
        json_set_integer(job, "queued", 0);
        json_set_integer(job, "running", 0);
    }
}

static void add_child(json_object *children, enum role role, pid_t pid, const char *state)
{
    json_object *child = json_append_object(children);

    json_set_string(child, "role", role_name(role));
    json_set_integer(child, "pid", pid);
    json_set_string(child, "state", state);
    json_set_integer(child, "restarts", crew.posts[role].restarts);
}

static void add_children(json_object *status)
{
    json_object *children = json_object_new_array();
    const struct process *process;

    json_object_object_add(status, "children", children);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if (!crew.posts[role].process && !crew.stopping && config_needs(crew.config, role))
            add_child(children, role, 0, "waiting");
    }
    ARRAY_EACH (process, processes) {
        bool in_office = crew.posts[process->role].process == process;
        const char *state = in_office && process->running ? "running" : "starting";

        add_child(children, process->role, process->pid, process->draining ? "draining" : state);
        merge(status, process->state, !in_office);
    }
}

static void settle_job_states(json_object *jobs)
{
    json_object_object_foreach (jobs, type, job) {
        const char *problem = json_string(job, "fetch_problem");

        if (json_flag(crew.paused, type))
            set_state(job, "paused", "");
        else if (problem && same(json_string(job, "state"), "active"))
            set_state(job, "waiting", problem);
        json_object_object_del(job, "fetch_problem");
    }
}

static json_object *status_now(void)
{
    json_object *status = json_object_new_object();

    json_set_string(status, "version", PACKAGE_VERSION);
    json_set_integer(status, "pid", getpid());
    add_server_blanks(status);
    add_job_blanks(json_section(status, "jobs"), json_section(status, "handlers"));
    add_children(status);
    settle_job_states(json_member(status, "jobs"));
    json_set_flag(status, "healthy", crew_healthy());
    json_set_flag(
        status, "ready",
        crew_healthy() && !crew.stopping &&
            same(json_string(json_member(status, "database"), "state"), "up") &&
            same(or_else(json_string(json_member(status, "inbox"), "state"), "up"), "up"));
    return status;
}

static void answer_up_to(int64_t serial)
{
    g_autoptr(json_object) status = nullptr;
    const struct waiter *next;

    while ((next = g_queue_peek_head(&waiters)) && next->serial <= serial) {
        g_autofree struct waiter *waiter = g_queue_pop_head(&waiters);

        if (!status)
            status = status_now();
        waiter->done(waiter->arg, status);
    }
    if (waiters.length == 0)
        timer_stop(&patience);
}

static void lose_patience(void *arg)
{
    answer_up_to(INT64_MAX);
}

void status_note_report(void)
{
    const struct process *process;
    int64_t answered = INT64_MAX;

    ARRAY_EACH (process, processes) {
        if (process->running && process->channel)
            answered = MIN(answered, process->serial);
    }
    answer_up_to(answered);
}

void status_request(status_done *done, void *arg)
{
    struct waiter waiter = {done, arg, processes_ping(true)};

    g_queue_push_tail(&waiters, g_memdup2(&waiter, sizeof waiter));
    if (!timer_running(&patience))
        timer_start(&patience, PATIENCE);
}

bool status_awaited(void)
{
    return waiters.length > 0;
}

/* A refusal waits for a person, so it comes with its reason. */
static void append_server(GString *line, const char *name, json_object *server)
{
    const char *state = json_string(server, "state");

    g_string_append_printf(line, "%s %s", name, state);
    if (!same(state, "refused"))
        return;
    g_string_append(line, " (");
    text_append_printable(line, json_string(server, "detail"));
    g_string_append_c(line, ')');
}

char *status_summary(void)
{
    g_autoptr(json_object) status = json_object_new_object();
    GString *line = g_string_new(crew.stopping ? "draining; " : "");

    /* Without the job types, of which there may be hundreds. */
    add_server_blanks(status);
    add_children(status);
    append_server(line, "database", json_member(status, "database"));
    json_object_object_foreach (json_member(status, "engines"), name, engine) {
        g_string_append(line, ", engine ");
        append_server(line, name, engine);
    }
    g_string_append_printf(line, "; %.0f jobs run", exposition_total(METRIC_JOBS));
    return g_string_free(line, FALSE);
}

void status_init(void)
{
    timer_init(&patience, lose_patience, nullptr);
}
