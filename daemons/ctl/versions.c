/* lockstepctl versions: what still runs, or can start, and so what a change must wait for. */
#include "common/base/text.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/job_types.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

static int compare_processes(json_object *a, json_object *b)
{
    int order = g_strcmp0(json_string(a, "process"), json_string(b, "process"));

    return order ? order : g_strcmp0(json_string(a, "tenant"), json_string(b, "tenant"));
}

static int compare_versions(const void *first, const void *second)
{
    json_object *a = *(json_object *const *)first, *b = *(json_object *const *)second;
    int order = compare_processes(a, b);

    return order ? order : (int)(json_integer(a, "version") - json_integer(b, "version"));
}

static bool is_expression(const char *type)
{
    return *type == '=' || strstr(type, "${") || strstr(type, "#{");
}

/* A type that is computed may turn out to be any. */
static bool may_need(json_object *types, const char *wanted)
{
    json_object *type;

    JSON_EACH (type, types) {
        if (same(json_object_get_string(type), wanted) ||
            is_expression(json_object_get_string(type)))
            return true;
    }
    return false;
}

static bool read_needs(const struct config *config, struct engine *engine, json_object *definition,
                       GError **error)
{
    g_autoptr(json_object) xml =
        engine_ask(engine, engine->dialect->census->model, json_object_get(definition), error);
    json_object *types, *type, *unserved;

    if (!xml)
        return false;
    types = job_types_read(json_object_get_string(xml), json_string(definition, "process"));
    if (!types)
        return fail(error, "the model of %s cannot be read", json_string(definition, "id"));
    unserved = json_object_new_array();
    JSON_EACH (type, types) {
        const struct job_config *job = config_job(config, json_object_get_string(type));

        if (!is_expression(json_object_get_string(type)) &&
            !(job && config_job_uses(job, engine->config)))
            json_object_array_add(unserved, json_object_get(type));
    }
    json_object_object_add(definition, "job_types", types);
    json_object_object_add(definition, "unserved", unserved);
    return true;
}

static bool add_versions(const struct invocation *invocation, struct engine *engine,
                         json_object *versions, GError **error)
{
    json_object *question = json_object_new_object(), *definition;
    g_autoptr(json_object) all = nullptr;

    json_set_string(question, "process", invocation->arguments[0]);
    all = engine_list(engine, engine->dialect->census->definitions, question, "id", error);
    if (!all)
        return false;
    if (json_length(all) > 1)
        json_object_array_sort(all, compare_versions);
    JSON_EACH (definition, all) {
        bool latest = compare_processes(definition, json_item(all, definition_index + 1)) != 0;

        if (!latest && json_integer(definition, "running") == 0)
            continue;
        json_set_string(definition, "engine", engine->config->name);
        json_set_flag(definition, "latest", latest);
        if (!read_needs(invocation->config, engine, definition, error))
            return false;
        if (!invocation->type || may_need(json_member(definition, "job_types"), invocation->type))
            json_object_array_add(versions, json_object_get(definition));
    }
    return true;
}

static void join_names(json_object *row, const char *column)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    json_object *name;

    JSON_EACH (name, json_member(row, column))
        g_string_append_printf(text, "%s%s", name_index ? ", " : "", json_object_get_string(name));
    json_set_string(row, column, text->len ? text->str : "-");
}

static void print_versions(json_object *versions)
{
    json_object *row;

    JSON_EACH (row, versions) {
        g_autofree char *running = g_strconcat(NUMBER(json_integer(row, "running")),
                                               json_flag(row, "at_least") ? "+" : "", nullptr);

        json_set_string(row, "running", running);
        json_set_string(row, "latest", json_flag(row, "latest") ? "yes" : "no");
        join_names(row, "job_types");
        join_names(row, "unserved");
    }
    output_table(versions, (const char *[]){"engine", "tenant", "process", "version", "latest",
                                            "running", "unserved", "job_types", nullptr});
}

bool command_versions(const struct invocation *invocation, GError **error)
{
    g_autoptr(GPtrArray) engines = engines_named(invocation->config, invocation->engine, error);
    g_autoptr(json_object) versions = json_object_new_array();
    struct engine *engine;

    if (!engines)
        return false;
    ARRAY_EACH (engine, engines) {
        if (!add_versions(invocation, engine, versions, error))
            return false;
    }
    if (invocation->arguments[0] && !invocation->type && json_length(versions) == 0)
        return fail(error, "no process %s is deployed", invocation->arguments[0]);
    (invocation->json ? output_json : print_versions)(versions);
    return true;
}
