#include "common/config/reader.h"

#include "common/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_FILE (4 * MIB)
#define SECRET_SUFFIX "_file"

struct reader {
    struct source *source;
    struct section *section;
    struct place place;
};

/* Returns the file's text without a byte order mark, or NULL and what is wrong with it. */
static char *read_text(const char *path, const char **problem)
{
    g_autofree char *text = g_malloc(LARGEST_FILE + 2);
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;

    text[length] = '\0';
    *problem = nullptr;
    if (!file || ferror(file))
        *problem = g_strerror(errno);
    else if (length > LARGEST_FILE)
        *problem = "it is larger than 4 MiB";
    else if (strlen(text) != length)
        *problem = "it holds NUL bytes, as UTF-16 does, and must be saved as UTF-8";
    if (file)
        fclose(file);
    if (*problem)
        return nullptr;
    return g_strdup(text_without_mark(text));
}

/* Like g_strstrip, but also for the no-break spaces that text copied from a web page brings. */
static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    while (end > text && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return text;
}

static bool starts_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

static char *drop_comment(char *value)
{
    for (char *at = value; *at; at++) {
        if (starts_comment(at) && (at == value || g_ascii_isspace(at[-1]))) {
            *at = '\0';
            break;
        }
    }
    return trim(value);
}

/* The closing quote, if the whole value is quoted and at most a comment follows. */
static char *closing_quote(char *value)
{
    char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : nullptr;
    const char *rest = end ? end + 1 + strspn(end + 1, " \t") : nullptr;

    return rest && (!*rest || starts_comment(rest)) ? end : nullptr;
}

static char *bare_value(char *value, enum value_type type)
{
    char *end = closing_quote(value);

    if (end) {
        *end = '\0';
        return value + 1;
    }
    if (type == VALUE_CONNINFO) {
        /* Look for a comment only after libpq's last quoted word. */
        char *quote = strrchr(value, '\'');

        drop_comment(quote ? quote : value);
        return value;
    }
    return type == VALUE_SECRET ? value : drop_comment(value);
}

static char *unknown_key_hint(enum section_kind kind, const char *key)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autofree char *all = nullptr;
    const char *nearest;

    for (int other = 0; other < SECTION_KINDS; other++) {
        if (setting_find(other, key))
            return g_strdup_printf("it belongs under [%s]", section_types[other].word);
    }
    for (const struct setting *setting = section_types[kind].settings; setting->key; setting++)
        g_ptr_array_add(keys, (char *)setting->key);
    nearest = text_nearest(key, keys);
    if (nearest)
        return g_strdup_printf("did you mean \"%s\"?", nearest);
    g_ptr_array_add(keys, nullptr);
    all = g_strjoinv(", ", (char **)keys->pdata);
    return g_strdup_printf("the settings here are %s", all);
}

static const struct setting *find_secret_file(enum section_kind kind, const char *key)
{
    g_autofree char *stem = nullptr;
    const struct setting *setting;

    if (!g_str_has_suffix(key, SECRET_SUFFIX))
        return nullptr;
    stem = g_strndup(key, strlen(key) - strlen(SECRET_SUFFIX));
    setting = setting_find(kind, stem);
    if (setting && (setting_is_secret(setting) || setting->type == VALUE_CONNINFO))
        return setting;
    return nullptr;
}

/* systemd's LoadCredential= provides a copy of a file that may be closed to this user. */
static const char *folder_of_credential(const char *name)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    g_autofree char *path = folder ? g_build_filename(folder, name, nullptr) : nullptr;

    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? folder : nullptr;
}

/* Paths count from the main file's folder, so that they mean the same from any working folder. */
static const char *absolute_path(struct source *source, const char *path)
{
    g_autofree char *main_file = g_canonicalize_filename(source->path, nullptr);
    g_autofree char *folder = g_path_get_dirname(main_file);
    g_autofree char *absolute =
        g_canonicalize_filename(path, or_else(folder_of_credential(path), folder));

    return *path ? source_keep(source, absolute) : "";
}

/* Text from a web page can have spaces that look plain, but at which no value is split. */
static bool has_odd_space(const struct setting *setting, const char *text)
{
    bool is_split = setting->type == VALUE_CONNINFO || setting->type == VALUE_LIST ||
                    same(setting->key, "exec") || same(setting->key, "env");

    return is_split && g_regex_match_simple("(?! )\\p{Zs}", text, 0, 0);
}

static bool store_value(struct reader *reader, const struct setting *setting, bool in_file,
                        char *value, GError **error)
{
    const struct entry *earlier = section_entry(reader->section, setting->key);
    enum value_type type = in_file ? VALUE_PATH : setting->type;
    struct entry *entry;
    const char *text;

    if (earlier && earlier->place.file == reader->place.file)
        return fail_at(error, reader->place, "remove one of the two",
                       "%s is set twice in [%s], first on line %d", setting->key,
                       reader->section->title, earlier->place.line);
    if (type == VALUE_SECRET && closing_quote(value))
        return fail_at(error, reader->place,
                       "remove them, or if they are part of it, keep the secret in a file",
                       "it is unclear whether the quotes around %s are part of it", setting->key);
    text = bare_value(value, type);
    if (!in_file && has_odd_space(setting, text))
        return fail_at(error, reader->place, "type its spaces again",
                       "%s holds a no-break space, or another that is not plain", setting->key);
    if (type == VALUE_PATH || type == VALUE_FILE)
        text = absolute_path(reader->source, text);
    entry =
        section_set(reader->source, reader->section, setting, in_file ? "" : text, reader->place);
    if (in_file && *text)
        entry->secret_file = text;
    return true;
}

static bool store_property(struct reader *reader, const struct setting *setting, const char *name,
                           char *value, GError **error)
{
    const struct entry *earlier = section_entry(reader->section, setting->key);
    bool is_secret = strstr(name, "password") || strstr(name, "secret");
    g_autofree char *all = g_strdup_printf("%s%s=%s\n", earlier ? earlier->value : "", name,
                                           is_secret ? value : bare_value(value, VALUE_TEXT));

    if (earlier && earlier->secret_file)
        return fail_at(error, reader->place, "move it into that file",
                       "%s.%s stands beside %s_file", setting->key, name, setting->key);
    section_set(reader->source, reader->section, setting, all,
                earlier ? earlier->place : reader->place);
    return true;
}

static const struct setting *find_properties(enum section_kind kind, const char *key)
{
    g_autofree char *stem = g_strndup(key, strcspn(key, "."));
    const struct setting *setting = strchr(key, '.') ? setting_find(kind, stem) : nullptr;

    return setting && setting->type == VALUE_PROPERTIES ? setting : nullptr;
}

static bool read_setting(struct reader *reader, char *line, GError **error)
{
    char *equals = strchr(line, '=');
    g_autofree char *key = nullptr;
    g_autofree char *hint = nullptr;
    const struct setting *setting;

    /* The line is not quoted back: it may be half of a secret. */
    if (!equals)
        return fail_at(error, reader->place, "write key = value, all on one line",
                       "this is not a setting, a [section] or a comment");
    *equals = '\0';
    key = g_ascii_strdown(trim(line), -1);
    if (!reader->section)
        return fail_at(error, reader->place, "put a line such as [database] above it",
                       "%s stands before any section", key);
    setting = setting_find(reader->section->kind, key);
    if (setting)
        return store_value(reader, setting, false, trim(equals + 1), error);
    setting = find_properties(reader->section->kind, key);
    if (setting)
        return store_property(reader, setting, strchr(key, '.') + 1, trim(equals + 1), error);
    setting = find_secret_file(reader->section->kind, key);
    if (setting)
        return store_value(reader, setting, true, trim(equals + 1), error);
    key[strcspn(key, ":")] = '\0';
    hint = unknown_key_hint(reader->section->kind, key);
    return fail_at(error, reader->place, hint, "unknown setting \"%s\" in [%s]", key,
                   reader->section->title);
}

static bool open_section(struct reader *reader, enum section_kind kind, const char *name,
                         GError **error)
{
    const struct section_type *type = &section_types[kind];

    if (*name && type->naming == NEVER_NAMED)
        return fail_at(error, reader->place, "remove the name", "[%s] takes no name", type->word);
    if (!*name && type->naming == ALWAYS_NAMED)
        return fail_at(error, reader->place,
                       kind == SECTION_JOB ? "write [job TYPE], or [jobs] for defaults"
                                           : "add the name before the bracket",
                       "[%s] needs a name", type->word);
    reader->section = source_section(reader->source, kind, *name ? name : nullptr, reader->place);
    return true;
}

static bool read_heading(struct reader *reader, char *line, GError **error)
{
    char *word = drop_comment(line), *name;

    if (!g_str_has_suffix(word, "]"))
        return fail_at(error, reader->place, "a section starts with a line such as [database]",
                       "the line does not end in \"]\"");
    word[strlen(word) - 1] = '\0';
    word = name = trim(word + 1);
    while (g_ascii_isalpha(*name))
        name++;
    for (int kind = 0; kind < SECTION_KINDS; kind++) {
        const char *known = section_types[kind].word;

        if (word + strlen(known) == name && g_ascii_strncasecmp(word, known, strlen(known)) == 0 &&
            (!*name || g_unichar_isspace(g_utf8_get_char(name))))
            return open_section(reader, kind, bare_value(trim(name), VALUE_SECRET), error);
    }
    return fail_at(error, reader->place,
                   "the sections are [lockstep], [database], [engine], [jobs], [job TYPE], "
                   "[handler ROUTE], [outbox], [destination NAME], [inbox], [source NAME], "
                   "[command NAME], [reconciler], [process ID] and [check NAME]",
                   "unknown section [%s]", word);
}

static bool read_line(struct reader *reader, char *line, GError **error)
{
    if (starts_comment(g_strchug(line)))
        return true;
    if (!g_utf8_validate(line, -1, nullptr))
        return fail_at(error, reader->place, "save the file as UTF-8", "the line is not UTF-8");
    line = trim(line);
    if (!*line || starts_comment(line))
        return true;
    return *line == '[' ? read_heading(reader, line, error) : read_setting(reader, line, error);
}

static bool read_file(struct source *source, const char *path, GError **error)
{
    struct reader reader = {source, nullptr, {source_keep(source, path), 0}};
    const char *problem;
    g_autofree char *text = read_text(path, &problem);

    if (!text)
        return fail_at(error, reader.place,
                       same(problem, g_strerror(EACCES))
                           ? "use sudo -u lockstep, or let this user read the file"
                           : "name the config file with -c FILE",
                       "cannot read the file: %s", problem);
    for (char *line = text, *next; *line; line = next) {
        char *end = line + strcspn(line, "\r\n");

        next = end + (g_str_has_prefix(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        reader.place.line++;
        if (!read_line(&reader, line, source->lenient ? nullptr : error) && !source->lenient)
            return false;
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool read_folder(struct source *source, const char *folder, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &cause);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    const char *name, *path;

    if (!listing)
        return cause->code == G_FILE_ERROR_NOENT ||
               fail_at(error, (struct place){folder, 0}, "make it a folder that this user may read",
                       "%s", cause->message);
    while ((name = g_dir_read_name(listing))) {
        if (*name != '.' && g_str_has_suffix(name, ".conf"))
            g_ptr_array_add(paths, g_build_filename(folder, name, nullptr));
    }
    g_ptr_array_sort(paths, compare_names);
    ARRAY_EACH (path, paths) {
        if (!read_file(source, path, error))
            return false;
    }
    return true;
}

bool reader_read(struct source *source, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(source->path);
    g_autofree char *folder = g_build_filename(parent, "conf.d", nullptr);

    return read_file(source, source->path, error) && read_folder(source, folder, error);
}

static bool read_secret(struct source *source, struct entry *entry, GError **error)
{
    const char *problem;
    g_autofree char *text = read_text(entry->secret_file, &problem);

    if (text && entry->setting->several) {
        problem = *g_strstrip(text) ? nullptr : "it is empty";
        if (g_regex_match_simple("(^|[\r\n])\\s*[#;]", text, G_REGEX_RAW, 0))
            problem = "a line begins with # or ;, and it is unclear whether that is a comment";
    } else if (text) {
        char *end = text + strcspn(text, "\r\n");

        if (end[strspn(end, " \t\r\n")])
            problem = "it has more than one line";
        else if (end == text)
            problem = "it is empty";
        *end = '\0';
    }
    if (problem)
        return fail_at(
            error, entry->place,
            "the file holds the secret on one line, and this user must be able to read it",
            "cannot use %s_file %s: %s", entry->setting->key, entry->secret_file, problem);
    entry->value = source_keep(source, text);
    return true;
}

bool reader_read_secrets(struct source *source, GError **error)
{
    struct section *section;
    struct entry *entry;

    ARRAY_EACH (section, source->sections) {
        ARRAY_EACH (entry, section->entries) {
            if (entry->secret_file && !read_secret(source, entry, error))
                return false;
        }
    }
    return true;
}
