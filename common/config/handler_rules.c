/* The handler of a [job], and [handler] sections. */
#include "common/base/text.h"
#include "common/config/rules.h"

#define ANY_HINT "add sql = SCHEMA.FUNCTION, http = URL, exec = PROGRAM or dispatch = DESTINATION"

#define HTTP (1u << HANDLER_HTTP)
#define EXEC (1u << HANDLER_EXEC)
#define ELSEWHERE (HTTP | EXEC | 1u << HANDLER_DISPATCH)

static const char *const kinds[] = {[HANDLER_SQL] = "sql",
                                    [HANDLER_HTTP] = "http",
                                    [HANDLER_EXEC] = "exec",
                                    [HANDLER_DISPATCH] = "dispatch"};

static const struct restriction restrictions[] = {{"apply", ELSEWHERE},   {"token", HTTP},
                                                  {"secret", HTTP},       {"ca_file", HTTP},
                                                  {"cert_file", HTTP},    {"key_file", HTTP},
                                                  {"key_password", HTTP}, {"proxy", HTTP},
                                                  {"env", EXEC},          {}};

static bool find_kind(const struct config *config, const struct section *section, int *kind,
                      GError **error)
{
    *kind = HANDLER_ROUTED;
    for (int each = 0; each < HANDLER_ROUTED; each++) {
        const struct entry *entry = source_lookup(config->source, section, kinds[each]);

        if (entry && *kind != HANDLER_ROUTED)
            return fail_at(error, entry->place,
                           "keep one; a function for the result is called apply",
                           "[%s] has both %s and %s", section->title, kinds[*kind], kinds[each]);
        if (entry)
            *kind = each;
    }
    return true;
}

static bool has_handlers(const struct config *config)
{
    const struct section *section;

    ARRAY_EACH (section, config->source->sections) {
        if (section->kind == SECTION_HANDLER)
            return true;
    }
    return false;
}

static bool check_program(const struct entry *entry, GError **error)
{
    g_auto(GStrv) words = nullptr;

    if (!g_shell_parse_argv(entry->value, nullptr, &words, nullptr))
        return fail_at(error, entry->place, "close each quote", "exec cannot be split into words");
    return g_path_is_absolute(words[0]) || !strchr(words[0], '/') ||
           fail_at(error, entry->place, "begin it with /", "the path %s is not absolute", words[0]);
}

/* A line that does not split into variables is one as it stands, which would keep its quotes. */
static bool is_misquoted(const char *line, char **variables)
{
    g_autoptr(GError) error = nullptr;
    char first = strchr(line, '=')[1];

    g_shell_parse_argv(line, nullptr, nullptr, &error);
    return g_error_matches(error, G_SHELL_ERROR, G_SHELL_ERROR_BAD_QUOTING) ||
           ((first == '"' || first == '\'') && g_strv_contains((const char **)variables, line));
}

/* The value is not quoted back: it may hold a password. */
static bool check_environment(const struct entry *entry, GError **error)
{
    g_auto(GStrv) variables = text_assignments(entry->value), lines = text_lines(entry->value);

    if (!variables)
        return fail_at(error, entry->place, "write NAME=value NAME=\"two words\"",
                       "env is not a list of variables");
    for (char **line = lines; *line; line++) {
        if (is_misquoted(*line, variables))
            return fail_at(error, entry->place,
                           "quote as in a shell, such as A=\"x y\" B=\"it's\", and add no comment",
                           "the line of env that sets %.*s has a quote or a backslash left open, "
                           "or text after a quoted value",
                           (int)strcspn(*line, "="), *line);
    }
    return true;
}

static bool check_values(const struct config *config, const struct section *section, GError **error)
{
    const struct entry *exec = source_lookup(config->source, section, "exec");
    const struct entry *env = source_lookup(config->source, section, "env");
    const struct entry *secret = source_lookup(config->source, section, "secret");
    const struct entry *dispatch = source_lookup(config->source, section, "dispatch");

    if (dispatch && !config_destination(config, dispatch->value))
        return fail_at(error, dispatch->place, "name a [destination NAME] section",
                       "there is no destination \"%s\"", dispatch->value);
    return (!exec || check_program(exec, error)) && (!env || check_environment(env, error)) &&
           (!secret || check_webhook_secret(config, section, secret->value, error)) &&
           check_transport(config, section, error);
}

bool rules_for_handler(const struct config *config, const struct section *section, GError **error)
{
    int kind;

    if (section->kind == SECTION_HANDLER &&
        !g_regex_match_simple("\\A(\\*|[^/*]+(/[^/*]+){1,2})\\z", section->name, 0, 0))
        return fail_at(error, section->place,
                       "it is CONNECTOR/ACTION, CONNECTOR/ACTION/VERSION or *", "bad name for [%s]",
                       section->title);
    if (!find_kind(config, section, &kind, error))
        return false;
    if (kind == HANDLER_ROUTED && (section->kind == SECTION_HANDLER || !has_handlers(config)))
        return fail_at(error, section->place, ANY_HINT, "[%s] needs sql, or another handler",
                       section->title);
    return (kind == HANDLER_ROUTED ||
            check_restrictions(section, restrictions, kind, kinds[kind], error)) &&
           check_values(config, section, error);
}
