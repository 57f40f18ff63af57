#include "common/config/values.h"

#include <libpq-fe.h>

#define HIDDEN "********"

static const struct {
    const char *name;
    int64_t length;
} units[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"min", MINUTE}, {"s", SECOND}, {"ms", 1}};

static bool refuse(GError **error, const struct entry *entry, const char *hint)
{
    return fail_at(error, entry->place, hint, "bad value \"%s\" for %s", entry->value,
                   entry->setting->key);
}

static char *format_duration(int64_t span)
{
    size_t unit = 0;

    while (span % units[unit].length)
        unit++;
    return g_strdup_printf("%" G_GINT64_FORMAT "%s", span / units[unit].length,
                           span ? units[unit].name : "s");
}

static bool parse_duration(const char *text, double *span)
{
    const char *unit = text + strspn(text, "0123456789.");
    char *end;
    double amount = g_ascii_strtod(text, &end);

    if (unit == text || end != unit)
        return false;
    unit += strspn(unit, " \t");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(unit, units[i].name) == 0) {
            *span = amount * (double)units[i].length;
            return true;
        }
    }
    *span = 0;
    return same(text, "0");
}

static bool store_duration(const struct entry *entry, int64_t *field, GError **error)
{
    const struct setting *setting = entry->setting;
    double span;

    if (!parse_duration(entry->value, &span))
        return refuse(error, entry, "write a number and a unit (ms, s, m, h or d), such as 30s");
    if (span < (double)setting->least || span > (double)setting->most) {
        g_autofree char *least = format_duration(setting->least);
        g_autofree char *most = format_duration(setting->most);
        g_autofree char *hint = g_strdup_printf("it may be from %s to %s", least, most);

        return refuse(error, entry, hint);
    }
    *field = (int64_t)(span + 0.5); /* NOLINT(bugprone-incorrect-roundings): never negative */
    return true;
}

static bool store_count(const struct entry *entry, int64_t *field, GError **error)
{
    const struct setting *setting = entry->setting;
    g_autofree char *hint = nullptr;

    if (g_ascii_string_to_signed(entry->value, 10, setting->least, setting->most, field, nullptr))
        return true;
    hint = g_strdup_printf("write a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
                           setting->least, setting->most);
    return refuse(error, entry, hint);
}

static int find_word(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], word) == 0)
            return i;
    }
    return -1;
}

static bool store_choice(const struct entry *entry, int *field, GError **error)
{
    g_autofree char *choices = g_strjoinv(", ", (char **)entry->setting->choices);
    g_autofree char *hint = g_strconcat("it is one of ", choices, nullptr);

    *field = find_word(entry->setting->choices, entry->value);
    return *field >= 0 || refuse(error, entry, hint);
}

static bool store_flag(const struct entry *entry, bool *field, GError **error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off",
                                        "on", "0",   "1",     nullptr};
    int index = find_word(words, entry->value);

    *field = index % 2 == 1;
    return index >= 0 || refuse(error, entry, "write yes or no");
}

static bool store_list(const struct entry *entry, char ***field, GPtrArray *lists, GError **error)
{
    char **items = g_strsplit(entry->value, ",", -1);
    size_t count = 0;

    for (size_t i = 0; items[i]; i++) {
        if (*g_strstrip(items[i]))
            items[count++] = items[i];
        else
            g_free(items[i]);
    }
    items[count] = nullptr;
    g_ptr_array_add(lists, items);
    *field = count ? items : nullptr;
    for (size_t i = 0; i < count; i++) {
        if (strpbrk(items[i], " \t\""))
            return refuse(error, entry, "put commas between the names, and no quotes");
    }
    return true;
}

static bool store_on_illegal(const struct entry *entry, const char **field, GError **error)
{
    static const char prefix[] = "bpmn_error:";

    *field = nullptr;
    if (g_ascii_strncasecmp(entry->value, prefix, strlen(prefix)) == 0) {
        *field = entry->value + strlen(prefix);
        *field += strspn(*field, " \t");
    }
    return (*field && **field) || g_ascii_strcasecmp(entry->value, "incident") == 0 ||
           refuse(error, entry, "write incident or bpmn_error:CODE");
}

bool value_split_address(const char *text, char **host, uint16_t *port)
{
    const char *colon = strrchr(text, ':');
    guint64 number;
    bool bracketed;

    if (!colon || colon == text || strpbrk(text, "/ ") ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &number, nullptr))
        return false;
    bracketed = *text == '[' && colon[-1] == ']';
    *host = bracketed ? g_strndup(text + 1, colon - text - 2) : g_strndup(text, colon - text);
    *port = (uint16_t)number;
    return true;
}

static bool check_address(const struct entry *entry, GError **error)
{
    g_autofree char *host = nullptr;
    uint16_t port;

    return value_split_address(entry->value, &host, &port) ||
           refuse(error, entry, "write an address and a port, such as 127.0.0.1:9464");
}

static bool check_name(const struct entry *entry, GError **error)
{
    return g_regex_match_simple("^[A-Za-z0-9_.-]+$", entry->value, 0, 0) ||
           refuse(error, entry, "use letters, digits, \"_\", \".\" and \"-\"");
}

/* The value is not quoted back: it may hold a password. */
static bool check_url(const struct entry *entry, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(entry->value, G_URI_FLAGS_ENCODED, nullptr);
    const char *key = entry->setting->key, *scheme = uri ? g_uri_get_scheme(uri) : "";
    const char *const *others = entry->setting->choices;

    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) || strpbrk(entry->value, " \t") ||
        !(same(scheme, "http") || same(scheme, "https") ||
          (others && g_strv_contains(others, scheme))))
        return fail_at(error, entry->place, "write one such as http://127.0.0.1:8080/engine-rest",
                       "%s is not an http or https%s URL", key,
                       others ? ", or an amqp or amqps," : "");
    if (g_uri_get_userinfo(uri))
        return fail_at(error, entry->place, "give them as the settings user and password",
                       "%s holds credentials, which would show in messages", key);
    return true;
}

/* libpq's own message is left out: it quotes the text, passwords included. */
static bool check_conninfo(const struct entry *entry, GError **error)
{
    PQconninfoOption *options = PQconninfoParse(entry->value, nullptr);

    if (!options)
        return fail_at(error, entry->place,
                       "write \"host=HOST dbname=NAME user=ROLE\" or postgresql://ROLE@HOST/NAME",
                       "conninfo is not a libpq connection string, or names an unknown option");
    PQconninfoFree(options);
    return true;
}

bool value_store(const struct entry *entry, void *base, GPtrArray *lists, GError **error)
{
    void *field = (char *)base + entry->setting->offset;

    switch (entry->setting->type) {
    case VALUE_LIST:
        return store_list(entry, field, lists, error);
    case VALUE_CHOICE:
        return store_choice(entry, field, error);
    case VALUE_FLAG:
        return store_flag(entry, field, error);
    case VALUE_COUNT:
        return store_count(entry, field, error);
    case VALUE_DURATION:
        return store_duration(entry, field, error);
    case VALUE_ON_ILLEGAL:
        return store_on_illegal(entry, field, error);
    default:
        *(const char **)field = entry->value;
    }
    switch (entry->setting->type) {
    case VALUE_NAME:
        return check_name(entry, error);
    case VALUE_CONNINFO:
        return check_conninfo(entry, error);
    case VALUE_URL:
        return check_url(entry, error);
    case VALUE_ADDRESS:
        return check_address(entry, error);
    default:
        return true;
    }
}

static void append_conninfo_word(GString *out, const char *keyword, const char *value)
{
    g_autoptr(GString) quoted = g_string_new(value);

    if (!*value || strpbrk(value, " \t'\\#;")) {
        g_string_replace(quoted, "\\", "\\\\", 0);
        g_string_replace(quoted, "'", "\\'", 0);
        g_string_append_c(g_string_prepend_c(quoted, '\''), '\'');
    }
    g_string_append_printf(out, "%s%s=%s", out->len ? " " : "", keyword, quoted->str);
}

static char *show_conninfo(const char *conninfo)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, nullptr);
    GString *out = g_string_new(nullptr);

    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val)
            append_conninfo_word(out, option->keyword,
                                 same(option->dispchar, "*") ? HIDDEN : option->val);
    }
    PQconninfoFree(options);
    return g_string_free(out, FALSE);
}

char *value_show(const struct entry *entry)
{
    if (entry->setting->type == VALUE_CONNINFO)
        return show_conninfo(entry->value);
    return g_strdup(setting_is_secret(entry->setting) ? HIDDEN : entry->value);
}
