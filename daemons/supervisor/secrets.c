#include "daemons/supervisor/secrets.h"

#include "common/base/log.h"
#include "common/config/values.h"

#include <sys/stat.h>

static bool others_may(const char *path, mode_t access)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_mode & access;
}

static bool is_public(const char *file)
{
    g_autofree char *path = g_canonicalize_filename(file, nullptr);
    bool open = others_may(path, S_IROTH);

    for (char *slash; open && (slash = strrchr(path, '/')) > path;) {
        *slash = '\0';
        open = others_may(path, S_IXOTH);
    }
    return open;
}

/* Some settings are treated as secrets only because they can have one inside. */
static bool holds_secret(const struct entry *entry)
{
    const struct setting *setting = entry->setting;

    if (setting->type == VALUE_CONNINFO || setting->type == VALUE_PROPERTIES ||
        same(setting->key, "proxy") || same(setting->key, "env"))
        return g_regex_match_simple("(password|secret|token) *=|:[^/@]*@", entry->value,
                                    G_REGEX_RAW | G_REGEX_CASELESS, 0);
    return setting->type == VALUE_SECRET && *entry->value;
}

/* The file that holds the entry's secret, or NULL if it has none. */
static const char *keeper_of(const struct entry *entry)
{
    if (same(entry->setting->key, "key_file"))
        return entry->value;
    if (!holds_secret(entry))
        return nullptr;
    return or_else(entry->secret_file, entry->place.line ? entry->place.file : nullptr);
}

void secrets_warn_of_exposure(const struct config *config)
{
    const struct section *section;
    const struct entry *entry;

    ARRAY_EACH (section, config->source->sections) {
        ARRAY_EACH (entry, section->entries) {
            const char *file = keeper_of(entry);

            if (file && *file && is_public(file))
                log_event(LOG_WARNING, "secret_exposed", "section", section->title, "setting",
                          entry->setting->key, "file", file, "reason",
                          "every user may read the file; chmod o-r it");
        }
    }
}
