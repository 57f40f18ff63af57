/* From the files to a config that has been checked. Children have no need of this. */
#include "common/config/environment.h"
#include "common/config/reader.h"
#include "common/config/rules.h"

static bool check_not_blank(const struct source *source, GError **error)
{
    const struct section *section;

    ARRAY_EACH (section, source->sections) {
        if (section->entries->len > 0)
            return true;
    }
    fail_at(error, (struct place){source->path, 0},
            "fill in [database] conninfo, [engine] and a [job]; run lockstepctl migrate; then "
            "start the service. See lockstep.conf(5)",
            "Lockstep is not configured yet");
    (*error)->code = CONFIG_BLANK;
    return false;
}

/* lockstep@NAME.service reads lockstep/NAME/lockstep.conf, and has a runtime folder of its own. */
static void suggest_instance_socket(struct source *source)
{
    struct place whole = {source->path, 0};
    struct section *section = source_section(source, SECTION_LOCKSTEP, nullptr, whole);
    g_autofree char *file = g_canonicalize_filename(source->path, nullptr);
    g_autofree char *folder = g_path_get_dirname(file), *name = g_path_get_basename(folder);
    g_autofree char *expected =
        g_strconcat(SYSCONFDIR "/lockstep/", name, "/lockstep.conf", nullptr);
    g_autofree char *socket = g_strconcat(RUNSTATEDIR "/lockstep-", name, "/control", nullptr);

    if (same(file, expected) && !source_lookup(source, section, "control_socket"))
        section_set(source, section, setting_find(SECTION_LOCKSTEP, "control_socket"), socket,
                    whole);
}

static bool load_whole(struct config *config, GError **error)
{
    if (!reader_read(config->source, error) || !check_not_blank(config->source, error) ||
        !reader_read_secrets(config->source, error))
        return false;
    suggest_instance_socket(config->source);
    environment_complete(config->source);
    return config_build(config, error) && rules_check(config, error);
}

static bool load_socket(struct config *config, GError **error)
{
    struct source *source = config->source;
    const struct section *section;

    source->lenient = true;
    if (!reader_read(source, error))
        return false;
    suggest_instance_socket(source);
    section = source_section(source, SECTION_LOCKSTEP, nullptr, (struct place){source->path, 0});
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
    return nullptr;
}
