#include "common/config/config.h"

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
    if (source->results)
        source->handler.sql = "lockstep.take_result";
    return true;
}

static bool add_findings_handler(struct config *config, GError **error)
{
    g_autoptr(GPtrArray) no_entries = g_ptr_array_new();
    struct section section = {SECTION_SOURCE, FINDINGS_SOURCE, "on_finding", .entries = no_entries};
    struct job_config *handler =
        add_handler(config, &section, USE_EVENT, config->derived, sizeof(struct source_config));

    handler->sql = config->reconciler.on_finding;
    return fill(config, &section, handler, error);
}

static void choose_kind(struct job_config *job)
{
    if (job->http)
        job->kind = HANDLER_HTTP;
    else if (job->exec)
        job->kind = HANDLER_EXEC;
    else if (job->dispatch)
        job->kind = HANDLER_DISPATCH;
    else
        job->kind = job->sql ? HANDLER_SQL : HANDLER_ROUTED;
    if (job->kind != HANDLER_SQL)
        job->sql = or_else(job->apply, "lockstep.keep_result");
}

static bool add_route(struct config *config, const struct job_config *job,
                      const struct section *handler, GError **error)
{
    g_autofree char *title = g_strdup_printf("%s, %s", job->title, handler->title);
    struct job_config *route = g_memdup2(job, sizeof *job);
    const struct entry *entry;

    g_ptr_array_add(config->derived, route);
    g_ptr_array_add(config->handlers, route);
    route->title = source_keep(config->source, title);
    route->sql = nullptr;
    route->route = handler->name;
    ARRAY_EACH (entry, handler->entries) {
        if (*entry->value && !value_store(entry, route, config->lists, error))
            return false;
    }
    choose_kind(route);
    return true;
}

static bool add_job(struct config *config, const struct section *section, GError **error)
{
    struct job_config *job = add_handler(config, section, USE_JOB, config->jobs, sizeof *job);
    const struct section *handler;

    if (!fill(config, section, job, error))
        return false;
    choose_kind(job);
    if (job->kind != HANDLER_ROUTED)
        return true;
    ARRAY_EACH (handler, config->source->sections) {
        /* Only the executor is told a handler's settings. */
        if (handler->kind == SECTION_HANDLER && handler->entries->len > 0 &&
            !add_route(config, job, handler, error))
            return false;
    }
    return true;
}

/* For the structs that begin with their name. */
static void *add_named(GPtrArray *list, const char *name, size_t size)
{
    const char **item = g_malloc0(size);

    *item = name;
    g_ptr_array_add(list, item);
    return item;
}

static bool add_section(struct config *config, const struct section *section, GError **error)
{
    struct job_config defaults;

    switch (section->kind) {
    case SECTION_LOCKSTEP:
        return fill(config, section, &config->service, error);
    case SECTION_DATABASE:
        return fill(config, section, &config->database, error);
    case SECTION_ENGINE:
        return fill(config, section,
                    add_named(config->engines, or_else(section->name, DEFAULT_ENGINE),
                              sizeof(struct engine_config)),
                    error);
    case SECTION_OUTBOX:
        return fill(config, section, &config->outbox, error);
    case SECTION_DESTINATION:
        return fill(
            config, section,
            add_named(config->destinations, section->name, sizeof(struct destination_config)),
            error);
    case SECTION_JOB:
        return add_job(config, section, error);
    case SECTION_INBOX:
        return fill(config, section, &config->inbox, error);
    case SECTION_SOURCE:
        return add_source(config, section, error);
    case SECTION_COMMAND:
        return fill(config, section,
                    add_handler(config, section, USE_COMMAND, config->commands,
                                sizeof(struct command_config)),
                    error);
    case SECTION_RECONCILER:
        return fill(config, section, &config->reconciler, error);
    case SECTION_PROCESS:
        return fill(config, section,
                    add_named(config->processes, section->name, sizeof(struct process_config)),
                    error);
    case SECTION_CHECK:
        return fill(config, section,
                    add_named(config->checks, section->name, sizeof(struct check_config)), error);
    default:
        return fill(config, section, &defaults, error);
    }
}

bool config_build(struct config *config, GError **error)
{
    struct place whole = {config->source->path, 0};
    const struct section *section;

    source_section(config->source, SECTION_LOCKSTEP, nullptr, whole);
    source_section(config->source, SECTION_DATABASE, nullptr, whole);
    source_section(config->source, SECTION_OUTBOX, nullptr, whole);
    source_section(config->source, SECTION_INBOX, nullptr, whole);
    source_section(config->source, SECTION_RECONCILER, nullptr, whole);
    ARRAY_EACH (section, config->source->sections) {
        if (!add_section(config, section, error))
            return false;
    }
    return !config->reconciler.on_finding || add_findings_handler(config, error);
}

struct config *config_new(const char *path)
{
    struct config *config = g_new0(struct config, 1);

    config->source = source_new(path);
    config->engines = g_ptr_array_new_with_free_func(g_free);
    config->destinations = g_ptr_array_new_with_free_func(g_free);
    config->jobs = g_ptr_array_new_with_free_func(g_free);
    config->sources = g_ptr_array_new_with_free_func(g_free);
    config->commands = g_ptr_array_new_with_free_func(g_free);
    config->handlers = g_ptr_array_new();
    config->processes = g_ptr_array_new_with_free_func(g_free);
    config->checks = g_ptr_array_new_with_free_func(g_free);
    config->derived = g_ptr_array_new_with_free_func(g_free);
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
    g_ptr_array_unref(config->processes);
    g_ptr_array_unref(config->checks);
    g_ptr_array_unref(config->derived);
    g_ptr_array_unref(config->lists);
    source_free(config->source);
    g_free(config);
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
    if (good && config_build(config, error))
        return config;
    config_free(config);
    return nullptr;
}

/* Each of these structs begins with its name. */
static const void *find_named(const GPtrArray *list, const char *name)
{
    const char **item;

    ARRAY_EACH (item, list) {
        if (same(*item, name))
            return item;
    }
    return nullptr;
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

char *config_fill_pattern(const struct config *config, const char *pattern, const char *type)
{
    /* The type goes last: it is users' text, and may look like a placeholder. */
    const char *const fillings[][2] = {{"{organization}", config->service.organization},
                                       {"{environment}", config->service.environment},
                                       {"{taskType}", type}};
    GString *text = g_string_new(pattern);

    for (size_t i = 0; i < G_N_ELEMENTS(fillings); i++) {
        if (fillings[i][1])
            g_string_replace(text, fillings[i][0], fillings[i][1], 0);
    }
    return g_string_free(text, FALSE);
}

bool config_needs(const struct config *config, enum role role)
{
    return role != ROLE_INBOX || config->inbox.listen || config->sources->len > 0;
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
