#include "common/config/config.h"

#include "common/config/environment.h"
#include "common/config/reader.h"
#include "common/config/rules.h"
#include "common/config/values.h"

#include <syslog.h>

static bool fill(struct config *config, const struct section *section, void *base, GError **error)
{
    const struct setting *setting = section_types[section->kind].settings;

    for (; setting->key; setting++) {
        struct entry entry = source_effective(config->source, section, setting);

        if (entry.value && !value_store(&entry, base, config->lists, error))
            return false;
    }
    return true;
}

/* `size` is that of the struct that begins with it. */
static struct job_config *add_handler(struct config *config, const struct section *section,
                                      enum handler_use use, GPtrArray *list, size_t size)
{
    struct job_config *handler = g_malloc0(size);

    *handler = (struct job_config){section->name, use, section->title};
    g_ptr_array_add(list, handler);
    g_ptr_array_add(config->handlers, handler);
    return handler;
}

static bool add_source(struct config *config, const struct section *section, GError **error)
{
    struct source_config *source = (struct source_config *)add_handler(
        config, section, USE_EVENT, config->sources, sizeof *source);

    if (!fill(config, section, source, error))
        return false;
    if (source->message)
        source->handler.sql = "lockstep.forward_event";
    return true;
}

static bool add_section(struct config *config, const struct section *section, GError **error)
{
    struct destination_config *destination;
    struct engine_config *engine;
    struct job_config defaults;

    switch (section->kind) {
    case SECTION_LOCKSTEP:
        return fill(config, section, &config->service, error);
    case SECTION_DATABASE:
        return fill(config, section, &config->database, error);
    case SECTION_ENGINE:
        engine = g_new0(struct engine_config, 1);
        engine->name = or_else(section->name, DEFAULT_ENGINE);
        g_ptr_array_add(config->engines, engine);
        return fill(config, section, engine, error);
    case SECTION_OUTBOX:
        return fill(config, section, &config->outbox, error);
    case SECTION_DESTINATION:
        destination = g_new0(struct destination_config, 1);
        destination->name = section->name;
        g_ptr_array_add(config->destinations, destination);
        return fill(config, section, destination, error);
    case SECTION_JOB:
        return fill(config, section,
                    add_handler(config, section, USE_JOB, config->jobs, sizeof defaults), error);
    case SECTION_INBOX:
        return fill(config, section, &config->inbox, error);
    case SECTION_SOURCE:
        return add_source(config, section, error);
    case SECTION_COMMAND:
        return fill(config, section,
                    add_handler(config, section, USE_COMMAND, config->commands,
                                sizeof(struct command_config)),
                    error);
    default:
        return fill(config, section, &defaults, error);
    }
}

static bool build(struct config *config, GError **error)
{
    struct place whole = {config->source->path, 0};
    const struct section *section;

    source_section(config->source, SECTION_LOCKSTEP, NULL, whole);
    source_section(config->source, SECTION_DATABASE, NULL, whole);
    source_section(config->source, SECTION_OUTBOX, NULL, whole);
    ARRAY_EACH (section, config->source->sections) {
        if (!add_section(config, section, error))
            return false;
    }
    return true;
}

static struct config *config_new(const char *path)
{
    struct config *config = g_new0(struct config, 1);

    config->source = source_new(path);
    config->engines = g_ptr_array_new_with_free_func(g_free);
    config->destinations = g_ptr_array_new_with_free_func(g_free);
    config->jobs = g_ptr_array_new_with_free_func(g_free);
    config->sources = g_ptr_array_new_with_free_func(g_free);
    config->commands = g_ptr_array_new_with_free_func(g_free);
    config->handlers = g_ptr_array_new();
    config->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    g_ptr_array_unref(config->engines);
    g_ptr_array_unref(config->destinations);
    g_ptr_array_unref(config->jobs);
    g_ptr_array_unref(config->sources);
    g_ptr_array_unref(config->commands);
    g_ptr_array_unref(config->handlers);
    g_ptr_array_unref(config->lists);
    source_free(config->source);
    g_free(config);
}

static bool load_whole(struct config *config, GError **error)
{
    if (!reader_read(config->source, error) || !reader_read_secrets(config->source, error))
        return false;
    environment_complete(config->source);
    return build(config, error) && rules_check(config, error);
}

static bool load_socket(struct config *config, GError **error)
{
    struct source *source = config->source;
    const struct section *section;

    source->lenient = true;
    if (!reader_read(source, error))
        return false;
    section = source_section(source, SECTION_LOCKSTEP, NULL, (struct place){source->path, 0});
    config->service.control_socket =
        source_effective(source, section, setting_find(SECTION_LOCKSTEP, "control_socket")).value;
    return true;
}

struct config *config_load(const char *path, enum config_extent extent, GError **error)
{
    struct config *config = config_new(path);

    if ((extent == CONFIG_WHOLE ? load_whole : load_socket)(config, error))
        return config;
    config_free(config);
    return NULL;
}

json_object *config_export(const struct config *config, enum role role)
{
    json_object *exported = json_object_new_array();
    const struct section *section;
    const struct entry *entry;

    ARRAY_EACH (section, config->source->sections) {
        json_object *item = json_append_object(exported);
        json_object *values = json_section(item, "values");

        json_set_integer(item, "kind", section->kind);
        json_set_string(item, "name", section->name);
        ARRAY_EACH (entry, section->entries) {
            if (entry->setting->roles & 1u << role)
                json_set_string(values, entry->setting->key, entry->value);
        }
    }
    return exported;
}

static bool import_section(struct source *source, json_object *item, GError **error)
{
    struct place place = {source->path, 0};
    int64_t kind = json_integer(item, "kind");
    struct section *section;

    if (kind < 0 || kind >= SECTION_KINDS)
        return fail(error, "the supervisor sent an unknown section");
    section = source_section(source, (enum section_kind)kind, json_string(item, "name"), place);
    json_object_object_foreach (json_section(item, "values"), key, value) {
        const struct setting *setting = setting_find(section->kind, key);

        if (!setting)
            return fail(error, "the supervisor sent the unknown setting %s", key);
        section_set(source, section, setting, json_object_get_string(value), place);
    }
    return true;
}

struct config *config_import(json_object *exported, GError **error)
{
    struct config *config = config_new("the supervisor's settings");
    json_object *item;
    bool good = true;

    JSON_EACH (item, exported)
        good = good && import_section(config->source, item, error);
    if (good && build(config, error))
        return config;
    config_free(config);
    return NULL;
}

/* Each of these structs begins with its name. */
static const void *find_named(const GPtrArray *list, const char *name)
{
    const char **item;

    ARRAY_EACH (item, list) {
        if (same(*item, name))
            return item;
    }
    return NULL;
}

const struct engine_config *config_engine(const struct config *config, const char *name)
{
    return find_named(config->engines, name);
}

const struct destination_config *config_destination(const struct config *config, const char *name)
{
    return find_named(config->destinations, name);
}

const struct job_config *config_job(const struct config *config, const char *name)
{
    return find_named(config->jobs, name);
}

const struct source_config *config_source(const struct config *config, const char *name)
{
    return find_named(config->sources, name);
}

const struct command_config *config_command(const struct config *config, const char *name)
{
    return find_named(config->commands, name);
}

bool config_needs(const struct config *config, enum role role)
{
    const struct command_config *command;
    bool waits = false;

    ARRAY_EACH (command, config->commands)
        waits |= command->wait != NULL;
    if (role == ROLE_RECONCILER)
        return waits;
    return role != ROLE_INBOX || config->inbox.listen;
}

bool config_job_uses(const struct job_config *job, const struct engine_config *engine)
{
    return !job->engine || g_strv_contains((const char *const *)job->engine, engine->name);
}

int config_log_priority(const struct config *config)
{
    static const int priorities[] = {[LEVEL_DEBUG] = LOG_DEBUG,
                                     [LEVEL_INFO] = LOG_INFO,
                                     [LEVEL_WARNING] = LOG_WARNING,
                                     [LEVEL_ERROR] = LOG_ERR};

    return priorities[config->service.log_level];
}
