/* lockstepctl deploy */
#include "common/base/text.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/servers.h"

static struct engine *choose_engine(const struct invocation *invocation, GError **error)
{
    g_autoptr(GPtrArray) engines = engines_named(invocation->config, invocation->engine, error);

    if (engines && engines->len > 1)
        (void)fail(error, "the config has several engines: choose with --engine");
    return engines && engines->len == 1 ? engines->pdata[0] : nullptr;
}

static void resource_clear(void *arg)
{
    struct resource *resource = arg;

    g_free((char *)resource->name);
    g_free((char *)resource->content);
}

static bool read_resource(const char *path, GArray *resources, GError **error)
{
    struct resource resource;

    if (!g_file_get_contents(path, (char **)&resource.content, &resource.length, error))
        return false;
    resource.name = g_path_get_basename(path);
    g_array_append_val(resources, resource);
    /* The engine would store it, deploy no process, and call that a success. */
    if (strstr(resource.content, "http://www.omg.org/spec/BPMN/20100524/MODEL") &&
        !g_str_has_suffix(path, ".bpmn") && !g_str_has_suffix(path, ".bpmn20.xml"))
        return fail(error, "%s is a BPMN model, so its name must end in .bpmn", path);
    return true;
}

static void note_result(const struct invocation *invocation, json_object *results, const char *file,
                        json_object *processes)
{
    json_object *result = json_append_object(results), *process;

    json_set_string(result, "file", file);
    json_object_object_add(result, "processes", processes);
    if (invocation->json)
        return;
    if (json_length(processes) == 0)
        output_line("%s: deployed, with no new process version", file);
    JSON_EACH (process, processes)
        output_line("%s: process %s, version %s", file,
                    or_else(json_string(process, "process"), "?"),
                    NUMBER(json_integer(process, "version")));
}

bool command_deploy(const struct invocation *invocation, GError **error)
{
    struct engine *engine = choose_engine(invocation, error);
    g_autoptr(GArray) resources = g_array_new(FALSE, FALSE, sizeof(struct resource));
    g_autoptr(json_object) results = json_object_new_array();

    if (!engine)
        return false;
    g_array_set_clear_func(resources, resource_clear);
    for (char **path = invocation->arguments; *path; path++) {
        if (!read_resource(*path, resources, error))
            return false;
    }
    if (!engine_check(engine, error))
        return false;
    for (unsigned i = 0; i < resources->len; i++) {
        struct exchange exchange = {};
        json_object *processes;

        engine->dialect->deploy(engine, &g_array_index(resources, struct resource, i),
                                engine_collect, &exchange);
        if (!engine_await(&exchange, &processes, error)) {
            g_prefix_error(error, "%s: ", invocation->arguments[i]);
            return false;
        }
        note_result(invocation, results, invocation->arguments[i], processes);
    }
    if (invocation->json)
        output_json(results);
    return true;
}
