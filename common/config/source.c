#include "common/config/source.h"

#include "common/base/text.h"

static void section_free(void *arg)
{
    struct section *section = arg;

    g_ptr_array_unref(section->entries);
    g_free(section);
}

struct source *source_new(const char *path)
{
    struct source *source = g_new0(struct source, 1);

    source->sections = g_ptr_array_new_with_free_func(section_free);
    source->by_title = g_hash_table_new(g_str_hash, g_str_equal);
    source->strings = g_string_chunk_new(1024);
    source->path = source_keep(source, path);
    return source;
}

void source_free(struct source *source)
{
    g_hash_table_unref(source->by_title);
    g_ptr_array_unref(source->sections);
    g_string_chunk_free(source->strings);
    g_free(source);
}

const char *source_keep(struct source *source, const char *text)
{
    return text ? g_string_chunk_insert(source->strings, text) : nullptr;
}

struct section *source_section(struct source *source, enum section_kind kind, const char *name,
                               struct place place)
{
    g_autofree char *title = nullptr;
    struct section *section;

    if (kind == SECTION_ENGINE && same(name, DEFAULT_ENGINE))
        name = nullptr;
    title = g_strjoin(" ", section_types[kind].word, name, nullptr);
    section = g_hash_table_lookup(source->by_title, title);
    if (section)
        return section;
    section = g_new(struct section, 1);
    *section = (struct section){kind, source_keep(source, name), source_keep(source, title), place,
                                g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(source->sections, section);
    g_hash_table_insert(source->by_title, (char *)section->title, section);
    return section;
}

struct entry *section_entry(const struct section *section, const char *key)
{
    struct entry *entry;

    ARRAY_EACH (entry, section->entries) {
        if (same(entry->setting->key, key))
            return entry;
    }
    return nullptr;
}

struct entry *section_set(struct source *source, struct section *section,
                          const struct setting *setting, const char *value, struct place place)
{
    struct entry *entry = section_entry(section, setting->key);

    if (!entry) {
        entry = g_new(struct entry, 1);
        g_ptr_array_add(section->entries, entry);
    }
    *entry = (struct entry){setting, source_keep(source, value), nullptr, place};
    return entry;
}

const struct entry *source_lookup(const struct source *source, const struct section *section,
                                  const char *key)
{
    const struct entry *entry = section_entry(section, key);
    const struct section *defaults = g_hash_table_lookup(source->by_title, "jobs");

    if (!entry && section->kind == SECTION_JOB && defaults)
        entry = section_entry(defaults, key);
    /* An empty value takes back what an earlier file or [jobs] said. */
    return entry && (*entry->value || entry->secret_file) ? entry : nullptr;
}

struct entry source_effective(const struct source *source, const struct section *section,
                              const struct setting *setting)
{
    const struct entry *entry = source_lookup(source, section, setting->key);

    return entry ? *entry : (struct entry){setting, setting->fallback, nullptr, section->place};
}

bool fail_at(GError **error, struct place place, const char *hint, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new(place.file);
    g_autofree char *what = nullptr;
    va_list arguments;

    va_start(arguments, format);
    what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (place.line)
        g_string_append_printf(message, ":%d", place.line);
    g_string_append(message, ": ");
    text_append_printable(message, what);
    return fail(error, "%s\nhint: %s", message->str, hint);
}
