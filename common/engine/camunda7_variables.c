/* Between Camunda 7's {"type", "value", "valueInfo"} and plain JSON. */
#include "common/engine/camunda7.h"

#include "common/engine/numbers.h"

#define LONGEST_STRING 4000
#define LONGEST_NAME 255

/* The engine writes the offset as +0530, RFC 3339 as +05:30. */
static json_object *read_date(const char *text)
{
    g_autoptr(GString) date = g_string_new(text);

    if (date->len == strlen("2000-01-01T00:00:00.000+0000") && text[10] == 'T')
        g_string_insert_c(date, (gssize)date->len - 2, ':');
    return json_object_new_string(date->str);
}

static json_object *pick(json_object *info, const char *const *keys)
{
    json_object *picked = json_object_new_object();

    for (; *keys; keys++)
        json_object_object_add(picked, *keys, json_object_get(json_member(info, *keys)));
    return picked;
}

static bool read_variable(json_object *variable, json_object **plain)
{
    const char *type = json_string(variable, "type");
    const char *text = json_string(variable, "value");
    json_object *value = json_member(variable, "value");
    json_object *info = json_member(variable, "valueInfo");
    const char *format = or_else(json_string(info, "serializationDataFormat"), "");

    if (text && (same(type, "Json") || same(format, "application/json")))
        return json_parse(text, (size_t)json_object_get_string_len(value), plain, nullptr);
    if (same(type, "File")) {
        *plain = pick(info, (const char *[]){"filename", "mimeType", "encoding", nullptr});
    } else if (text && same(type, "Object") && !same(format, "application/xml")) {
        *plain = pick(info, (const char *[]){"objectTypeName", "serializationDataFormat", nullptr});
        json_set_string(*plain, "value", text);
    } else {
        *plain = text && same(type, "Date") ? read_date(text) : json_object_get(value);
    }
    return true;
}

json_object *camunda7_read_variables(json_object *typed, char **problem)
{
    json_object *variables = json_object_new_object(), *plain;

    if (!json_object_is_type(typed, json_type_object))
        return variables;
    json_object_object_foreach (typed, name, variable) {
        if (same(name, START_MARKER) || g_str_has_prefix(name, MESSAGE_MARKER))
            continue;
        if (read_variable(variable, &plain))
            json_object_object_add(variables, name, plain);
        else if (!*problem)
            *problem = g_strdup_printf("the variable %s does not hold valid JSON", name);
    }
    return variables;
}

static json_object *typed(const char *type, json_object *value)
{
    json_object *variable = json_object_new_object();

    json_set_string(variable, "type", type);
    json_object_object_add(variable, "value", value);
    return variable;
}

/* The engine misreads any fraction but one of three digits. */
static json_object *write_date(const char *text)
{
    g_autoptr(GDateTime) given = g_date_time_new_from_iso8601(text, nullptr);
    g_autoptr(GDateTime) utc = given ? g_date_time_to_utc(given) : nullptr;
    g_autofree char *clock = utc ? g_date_time_format(utc, "%m-%dT%T") : nullptr;
    g_autofree char *date = nullptr;

    if (!clock)
        return nullptr;
    date = g_strdup_printf("%04d-%s.%03d+0000", g_date_time_get_year(utc), clock,
                           g_date_time_get_microsecond(utc) / 1000);
    return typed("Date", json_object_new_string(date));
}

static json_object *write_by_value(json_object *value)
{
    int64_t integer;

    switch (json_object_get_type(value)) {
    case json_type_boolean:
        return typed("Boolean", json_object_get(value));
    case json_type_int:
        integer = json_object_get_int64(value);
        return typed(integer == (int32_t)integer ? "Integer" : "Long", json_object_get(value));
    case json_type_double:
        value = number_for_engine(value);
        return typed(json_object_is_type(value, json_type_string) ? "String" : "Double", value);
    case json_type_string:
        return typed("String", json_object_get(value));
    default:
        return typed("Json", json_object_new_string(json_text(value)));
    }
}

static json_object *write_variable(json_object *value, const char *kind)
{
    static const char *const types[][2] = {
        {"smallint", "Short"}, {"bigint", "Long"}, {"double", "Double"},
        {"bytes", "Bytes"},    {"xml", "Xml"},
    };

    if (!value)
        return typed("Null", nullptr);
    if (same(kind, "instant"))
        return write_date(json_object_get_string(value));
    if (same(kind, "json"))
        return typed("Json", json_object_new_string(json_text(value)));
    for (size_t i = 0; kind && i < G_N_ELEMENTS(types); i++) {
        if (same(kind, types[i][0]))
            return typed(types[i][1], json_object_get(value));
    }
    return write_by_value(value);
}

static bool check_variable(const char *name, json_object *variable, GError **error)
{
    const char *text = json_string(variable, "value");

    if (g_utf8_strlen(name, -1) > LONGEST_NAME)
        return fail(error, "a variable's name is too long: Camunda 7 holds %d characters",
                    LONGEST_NAME);
    if (!variable)
        return fail(error, "the variable %s is a time that Camunda 7 cannot hold", name);
    if (same(json_string(variable, "type"), "String") && g_utf8_strlen(text, -1) > LONGEST_STRING)
        return fail(error,
                    "the variable %s is too long: it has %ld characters, and a String in Camunda 7 "
                    "holds %d (jsonb has no such limit)",
                    name, g_utf8_strlen(text, -1), LONGEST_STRING);
    return true;
}

json_object *camunda7_write_variables(const char *plain_text, const char *kinds_text,
                                      GError **error)
{
    g_autoptr(json_object) plain = json_from(plain_text);
    g_autoptr(json_object) kinds = json_from(kinds_text);
    g_autoptr(json_object) variables = json_object_new_object();

    if (!plain_text)
        return g_steal_pointer(&variables);
    if (!json_object_is_type(plain, json_type_object)) {
        (void)fail(error, "the variables are nested more than %d deep", JSON_DEEPEST);
        return nullptr;
    }
    json_object_object_foreach (plain, name, value) {
        json_object *variable = write_variable(value, json_string(kinds, name));

        json_object_object_add(variables, name, variable);
        if (!check_variable(name, variable, error))
            return nullptr;
    }
    return g_steal_pointer(&variables);
}
