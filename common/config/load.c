/* From the files to a config that has been checked. Children have no need of this. */
#include "common/config/environment.h"
#include "common/config/reader.h"
#include "common/config/rules.h"

static bool load_whole(struct config *config, GError **error)
{
    if (!reader_read(config->source, error) || !reader_read_secrets(config->source, error))
        return false;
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
