/* lockstepctl adopt */
#include "daemons/ctl/output.h"
#include "daemons/ctl/repair.h"

static bool add_roots(const struct invocation *invocation, struct engine *engine,
                      json_object *instances, GError **error)
{
    json_object *question = json_object_new_object(), *instance;
    g_autoptr(json_object) roots = nullptr;

    json_set_string(question, "process", invocation->arguments[0]);
    json_set_string(question, "variable", invocation->variable);
    roots =
        engine_list(engine, engine->dialect->census->running_roots, question, "instance", error);
    JSON_EACH (instance, roots) {
        if (invocation->business_id &&
            !same(invocation->business_id, json_string(instance, "business_id")))
            continue;
        json_set_string(instance, "engine", engine->config->name);
        json_object_array_add(instances, json_object_get(instance));
    }
    return roots != nullptr;
}

static bool report(const struct invocation *invocation, json_object *rows, GError **error)
{
    static const char *const columns[] = {"engine", "instance_id", "business_id", "result",
                                          nullptr};
    size_t left = json_length(rows);

    if (left == 0 && !invocation->json) {
        output_line("every running instance is linked already");
        return true;
    }
    left -= repair_print(invocation, rows, "adopt", columns);
    return left == 0 || fail(error, "%zu of the instances could not be linked", left);
}

bool command_adopt(const struct invocation *invocation, GError **error)
{
    static const char sql[] =
        "select to_jsonb(a) from lockstep.adopt($3, $4, " OPERATOR_AND_REASON ") as a";
    const char *process = invocation->arguments[0];
    g_autoptr(GPtrArray) engines = engines_named(invocation->config, invocation->engine, error);
    g_autoptr(PGconn) connection = engines ? database_open(invocation->config, error) : nullptr;
    g_autoptr(json_object) instances = json_object_new_array(), rows = nullptr;
    struct engine *engine;

    if (!connection)
        return false;
    ARRAY_EACH (engine, engines) {
        if (!add_roots(invocation, engine, instances, error))
            return false;
    }
    if (json_length(instances) == 0)
        return fail(error, "no such instance of a process %s runs", process);
    rows = repair_run(invocation, connection, sql, 2,
                      (const char *[]){process, json_text(instances)}, error);
    return rows && report(invocation, rows, error);
}
