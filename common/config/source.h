/* Settings as they were written: sections of known keys, with text values and their places. */
#pragma once

#include "common/config/settings.h"

struct place {
    const char *file;
    int line; /* 0 for the file as a whole */
};

struct entry {
    const struct setting *setting;
    const char *value;
    const char *secret_file; /* where the value is kept, for KEY_file */
    struct place place;
};

struct section {
    enum section_kind kind;
    const char *name;
    const char *title; /* what stands between the brackets */
    struct place place;
    GPtrArray *entries;
};

struct source {
    const char *path;
    GPtrArray *sections;
    GHashTable *by_title;
    GStringChunk *strings;
    bool lenient; /* the reader passes over lines that it cannot use */
};

struct source *source_new(const char *path);
void source_free(struct source *source);

/* A copy that lives as long as the source. */
const char *source_keep(struct source *source, const char *text);

/* Finds the section, or adds it. */
struct section *source_section(struct source *source, enum section_kind kind, const char *name,
                               struct place place);

struct entry *section_entry(const struct section *section, const char *key);

/* Sets or replaces a value. */
struct entry *section_set(struct source *source, struct section *section,
                          const struct setting *setting, const char *value, struct place place);

/* The entry that counts for a section: its own, or for a [job] the one in [jobs]. */
const struct entry *source_lookup(const struct source *source, const struct section *section,
                                  const char *key);

/* That entry, or else one that holds the setting's default, which may be NULL. */
struct entry source_effective(const struct source *source, const struct section *section,
                              const struct setting *setting);

/* Sets *error to "FILE:LINE: what" and a line with the hint, and returns false. */
G_GNUC_PRINTF(4, 5)
bool fail_at(GError **error, struct place place, const char *hint, const char *format, ...);
