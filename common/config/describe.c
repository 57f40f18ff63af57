/* The settings in force, for people. */
#include "common/config/values.h"

static void describe_entry(json_object *values, const struct entry *entry)
{
    g_autofree char *file_key = g_strconcat(entry->setting->key, "_file", nullptr);
    g_autofree char *shown = value_show(entry);

    if (entry->secret_file)
        json_set_string(values, file_key, entry->secret_file);
    else
        json_set_string(values, entry->setting->key, shown);
}

static void describe_section(const struct source *source, const struct section *section,
                             json_object *values)
{
    const struct setting *setting = section_types[section->kind].settings;

    for (; setting->key; setting++) {
        struct entry entry = source_effective(source, section, setting);

        /* What a [handler] leaves out is up to each job type. */
        if (entry.value &&
            (section->kind != SECTION_HANDLER || section_entry(section, setting->key)))
            describe_entry(values, &entry);
    }
}

json_object *config_describe(const struct config *config)
{
    json_object *all = json_object_new_object();
    const struct section *section;

    for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        ARRAY_EACH (section, config->source->sections) {
            if (section->kind == kind && kind != SECTION_JOBS)
                describe_section(config->source, section, json_section(all, section->title));
        }
    }
    return all;
}
