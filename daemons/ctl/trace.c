/*
 * lockstepctl trace. The database says whose id it is and which instances that has; their engines
 * say where those wait now; the database then puts the two together.
 */
#include "daemons/ctl/trace.h"

#include "common/base/text.h"
#include "common/engine/commands.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

#define DEFAULT_ENTRIES 500
#define MOST_INSTANCES_ASKED 20

/* An engine that hangs may be the very trouble that is being looked into. */
#define ENGINE_PATIENCE (3 * SECOND)

struct tracer {
    const struct invocation *invocation;
    PGconn *connection;
    json_object *settings; /* what the diagnosis must know of the config */
    json_object *silent;   /* why, for each engine that has failed to answer */
};

static json_object *describe_config(const struct config *config)
{
    json_object *settings = json_from("{\"processes\": [], \"job_types\": []}");
    const struct process_config *process;
    const struct job_config *job;

    ARRAY_EACH (process, config->processes) {
        json_object *item = json_append_object(json_member(settings, "processes"));

        json_set_string(item, "process", process->name);
        json_set_string(item, "table", process->table);
        json_set_string(item, "id_column", process->id_column);
        json_set_string(item, "status_column", process->status_column);
        json_set_strings(item, "running", process->running);
        json_set_strings(item, "finished", process->finished);
    }
    ARRAY_EACH (job, config->jobs)
        json_object_array_add(json_member(settings, "job_types"),
                              json_object_new_string(job->name));
    return settings;
}

static struct engine *impatient_engine(const struct engine_config *config)
{
    static GHashTable *copies;
    struct engine_config *copy;

    if (!copies)
        copies = g_hash_table_new(nullptr, nullptr);
    copy = g_hash_table_lookup(copies, config);
    if (!copy) {
        copy = g_memdup2(config, sizeof *config);
        copy->timeout = MIN(copy->timeout, ENGINE_PATIENCE);
        g_hash_table_insert(copies, (void *)config, copy);
    }
    return engine_for(copy);
}

/* Gives the instance its whereabouts as "seen", unless its engine cannot be asked. */
static void look_at(struct tracer *tracer, json_object *instance)
{
    const char *name = json_string(instance, "engine");
    const struct engine_config *config = config_engine(tracer->invocation->config, name);
    g_autoptr(GError) error = nullptr;
    struct engine *engine;
    json_object *seen;

    if (!config || tracer->invocation->offline || json_member(tracer->silent, name))
        return;
    engine = impatient_engine(config);
    seen =
        engine_ask(engine, engine->dialect->census->whereabouts, json_object_get(instance), &error);
    if (!seen) {
        json_set_string(tracer->silent, name, error->message);
        return;
    }
    json_object_object_add(instance, "seen", seen);
    json_set_flag(instance, "lags", engine->dialect->commands->lags);
}

static json_object *add_instance(json_object *instances, const char *engine, const char *id)
{
    json_object *instance;

    JSON_EACH (instance, instances) {
        if (same(json_string(instance, "engine"), engine) &&
            same(json_string(instance, "instance"), id))
            return instance;
    }
    instance = json_append_object(instances);
    json_set_string(instance, "engine", engine);
    json_set_string(instance, "instance", id);
    return instance;
}

static void look_at_all(struct tracer *tracer, json_object *instances)
{
    json_object *instance, *called;
    int asked = 0;

    JSON_EACH (instance, instances) {
        if (json_flag(instance, "over") || asked++ >= MOST_INSTANCES_ASKED)
            continue;
        look_at(tracer, instance);
        JSON_EACH (called, json_member(json_member(instance, "seen"), "called"))
            json_set_string(add_instance(instances, json_string(instance, "engine"),
                                         or_else(json_string(called, "instance"), "")),
                            "caller", json_string(instance, "instance"));
    }
}

/* For an id that the database has never heard of. */
static void find_in_engines(struct tracer *tracer, const char *id, json_object *matches)
{
    const struct engine_config *engine;

    ARRAY_EACH (engine, tracer->invocation->config->engines) {
        g_autoptr(json_object) match = json_object_new_object();

        json_set_string(match, "engine", engine->name);
        json_set_string(match, "instance", id);
        look_at(tracer, match);
        if (!json_member(json_member(match, "seen"), "state"))
            continue;
        json_set_string(match, "found_as", "instance");
        json_set_string(match, "business_id",
                        or_else(json_string(json_member(match, "seen"), "key"), id));
        json_object_array_add(matches, json_object_get(match));
        return;
    }
}

static json_object *find_matches(struct tracer *tracer, const char *id, GError **error)
{
    g_autoptr(json_object) matches = database_objects(
        tracer->connection, "select to_jsonb(m) from lockstep.resolve_id($1, $2) as m", 2,
        (const char *[]){id, json_text(tracer->settings)}, error);

    if (!matches)
        return nullptr;
    if (json_length(matches) == 0)
        find_in_engines(tracer, id, matches);
    if (json_length(matches) > 0)
        return g_steal_pointer(&matches);
    (void)fail(error, "nothing is known about %s\nhint: it may be misspelt, or past the retention",
               id);
    return nullptr;
}

static json_object *tell(struct tracer *tracer, json_object *match, GError **error)
{
    const char *business_id = json_string(match, "business_id");
    int limit = tracer->invocation->limit ? tracer->invocation->limit : DEFAULT_ENTRIES;
    g_autoptr(json_object) rows = nullptr;
    g_autoptr(json_object) instances = database_objects(
        tracer->connection, "select to_jsonb(i) from lockstep.known_instances($1) as i", 1,
        &business_id, error);

    if (!instances)
        return nullptr;
    if (json_string(match, "instance"))
        add_instance(instances, json_string(match, "engine"), json_string(match, "instance"));
    look_at_all(tracer, instances);
    rows = database_objects(tracer->connection, "select lockstep.trace($1, $2, $3, $4, $5)", 5,
                            (const char *[]){business_id, json_text(instances),
                                             json_text(tracer->silent), json_text(tracer->settings),
                                             NUMBER(limit)},
                            error);
    return json_object_get(json_item(rows, 0));
}

bool command_trace(const struct invocation *invocation, GError **error)
{
    const char *id = invocation->arguments[0];
    g_autoptr(PGconn) connection = database_open_to_read(invocation->config, error);
    g_autoptr(json_object) settings = describe_config(invocation->config);
    g_autoptr(json_object) silent = json_object_new_object(), matches = nullptr, trace = nullptr;
    struct tracer tracer = {invocation, connection, settings, silent};

    matches = connection ? find_matches(&tracer, id, error) : nullptr;
    trace = matches ? tell(&tracer, json_item(matches, 0), error) : nullptr;
    if (!trace)
        return false;
    json_set_string(trace, "id", id);
    census_rename(trace, json_item(matches, 0), "found_as=found_as");
    json_object_array_del_idx(matches, 0, 1);
    census_add_list(trace, "also", matches, "found_as=found_as business_id=business_id");
    if (invocation->html)
        trace_print_page(trace);
    else
        (invocation->json ? output_json : trace_print_text)(trace);
    return true;
}
