#include "common/base/json.h"

#include <json_visit.h>

#define DIGITS "0123456789"

/* json-c clamps long integers but keeps a double's text, so they pass through it disguised. */
#define DISGUISE "E00000"
#define SAFE_DIGITS 18

#define ESCAPE_LENGTH 6

static bool has_long_digit_run(const char *text, size_t length)
{
    /* Such a run cannot fall between two of these places. */
    for (size_t place = SAFE_DIGITS; place < length; place += SAFE_DIGITS + 1) {
        size_t start = place, end = place;

        while (g_ascii_isdigit(text[end]))
            end++;
        while (end > place && start > 0 && g_ascii_isdigit(text[start - 1]))
            start--;
        if (end - start > SAFE_DIGITS)
            return true;
    }
    return false;
}

static size_t token_length(const char *text)
{
    const char *at = text + 1;

    if (*text != '"')
        return MAX(strspn(text, DIGITS "+-.eE"), 1);
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - text) + (*at == '"');
}

static bool is_long_integer(const char *token)
{
    const char *digits = token + (*token == '-');
    size_t count = strspn(digits, DIGITS);

    return count > SAFE_DIGITS && !digits[count] &&
           !g_ascii_string_to_signed(token, 10, INT64_MIN, INT64_MAX, nullptr, nullptr);
}

static GString *disguise_long_integers(const char *text)
{
    GString *out = g_string_new(nullptr);

    while (*text) {
        size_t start = out->len, length = token_length(text);

        g_string_append_len(out, text, (gssize)length);
        if (is_long_integer(out->str + start))
            g_string_append(out, DISGUISE);
        text += length;
    }
    return out;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): json-c fixes the signature. */
static int drop_disguise(json_object *value, int flags, json_object *parent, const char *key,
                         size_t *index, void *arg)
{
    char *text = nullptr;

    if (json_object_is_type(value, json_type_double))
        text = json_object_get_userdata(value);
    if (text && g_str_has_suffix(text, DISGUISE))
        text[strlen(text) - strlen(DISGUISE)] = '\0';
    return JSON_C_VISIT_RETURN_CONTINUE;
}

/* -1 unless the text begins with \uXXXX. */
static int code_unit(const char *text)
{
    int unit = text[0] == '\\' && text[1] == 'u' ? 0 : -1;

    for (int i = 2; i < ESCAPE_LENGTH && unit >= 0; i++)
        unit = g_ascii_isxdigit(text[i]) ? unit * 16 + g_ascii_xdigit_value(text[i]) : -1;
    return unit;
}

size_t json_read_escape(const char *text, gunichar *character)
{
    int first = code_unit(text);
    int second = first >= 0xD800 && first < 0xDC00 ? code_unit(text + ESCAPE_LENGTH) : -1;

    *character = (gunichar)first;
    if (second < 0xDC00 || second >= 0xE000)
        return first < 0 ? 0 : ESCAPE_LENGTH;
    *character = (gunichar)(0x10000 + (first - 0xD800) * 0x400 + second - 0xDC00);
    return ESCAPE_LENGTH + ESCAPE_LENGTH;
}

/* json-c 0.16 makes U+FFFD of some pairs, such as those of the ideographs from U+2D800. */
static GString *spell_out_pairs(const char *text)
{
    GString *out = g_string_new(nullptr);

    for (size_t length; *text; text += length) {
        gunichar character;

        length = json_read_escape(text, &character);
        if (length > ESCAPE_LENGTH) {
            g_string_append_unichar(out, character);
        } else {
            length = *text == '\\' ? 1 + (size_t)(text[1] != '\0') : strcspn(text, "\\");
            g_string_append_len(out, text, (gssize)length);
        }
    }
    return out;
}

static bool parse_strictly(const char *text, size_t length, json_object **value, GError **error)
{
    static json_tokener *tokener;

    if (!tokener) {
        tokener = json_tokener_new_ex(JSON_DEEPEST);
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    }
    json_tokener_reset(tokener);
    *value = json_tokener_parse_ex(tokener, text, (int)length + 1);
    if (json_tokener_get_error(tokener) == json_tokener_success)
        return true;
    g_set_error(error, g_quark_from_static_string("json"), (int)json_tokener_get_error(tokener),
                "%s at byte %zu", json_tokener_error_desc(json_tokener_get_error(tokener)),
                json_tokener_get_parse_end(tokener));
    return false;
}

bool json_parse(const char *text, size_t length, json_object **value, GError **error)
{
    g_autoptr(GString) spelled = nullptr, disguised = nullptr;

    *value = nullptr;
    if (strlen(text) != length)
        return fail(error, "a NUL at byte %zu", strlen(text));
    if (strstr(text, "\\ud") || strstr(text, "\\uD")) {
        spelled = spell_out_pairs(text);
        text = spelled->str;
        length = spelled->len;
    }
    if (!has_long_digit_run(text, length))
        return parse_strictly(text, length, value, error);
    disguised = disguise_long_integers(text);
    if (!parse_strictly(disguised->str, disguised->len, value, error))
        return false;
    json_c_visit(*value, 0, drop_disguise, nullptr);
    return true;
}

GString *json_prune(const char *text, int level)
{
    GString *out = g_string_new(nullptr);
    int depth = 0, deepest = 0;
    size_t start = 0;

    for (size_t length; *text; text += length) {
        bool opens = *text == '[' || *text == '{', closes = *text == ']' || *text == '}';

        if (opens && depth == level) {
            start = out->len;
            deepest = 0;
        }
        depth += opens - closes;
        deepest = MAX(deepest, depth);
        length = token_length(text);
        g_string_append_len(out, text, (gssize)length);
        if (closes && depth == level && deepest >= JSON_DEEPEST)
            g_string_append(g_string_truncate(out, start), "\"" JSON_PRUNED "\"");
    }
    return out;
}

json_object *json_from(const char *text)
{
    json_object *value = nullptr;

    if (text)
        json_parse(text, strlen(text), &value, nullptr);
    return value;
}

const char *json_text(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

json_object *json_member(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

const char *json_string(json_object *object, const char *key)
{
    json_object *member = json_member(object, key);

    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : nullptr;
}

int64_t json_integer(json_object *object, const char *key)
{
    json_object *member = json_member(object, key);

    return json_object_is_type(member, json_type_int) ? json_object_get_int64(member) : 0;
}

bool json_flag(json_object *object, const char *key)
{
    json_object *member = json_member(object, key);

    return json_object_is_type(member, json_type_boolean) && json_object_get_boolean(member);
}

size_t json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_item(json_object *array, size_t index)
{
    return index < json_length(array) ? json_object_array_get_idx(array, index) : nullptr;
}

json_object *json_column(json_object *array, const char *key)
{
    json_object *column = json_object_new_array(), *item;

    JSON_EACH (item, array) {
        if (json_member(item, key))
            json_object_array_add(column, json_object_get(json_member(item, key)));
    }
    return column;
}

void json_set_string(json_object *object, const char *key, const char *value)
{
    if (value)
        json_object_object_add(object, key, json_object_new_string(value));
}

void json_set_strings(json_object *object, const char *key, char *const *values)
{
    json_object *array;

    if (!values)
        return;
    array = json_object_new_array();
    for (; *values; values++)
        json_object_array_add(array, json_object_new_string(*values));
    json_object_object_add(object, key, array);
}

void json_set_integer(json_object *object, const char *key, int64_t value)
{
    json_object_object_add(object, key, json_object_new_int64(value));
}

void json_set_flag(json_object *object, const char *key, bool value)
{
    json_object_object_add(object, key, json_object_new_boolean(value));
}

json_object *json_section(json_object *object, const char *key)
{
    json_object *section = json_member(object, key);

    if (!section) {
        section = json_object_new_object();
        json_object_object_add(object, key, section);
    }
    return section;
}

json_object *json_append_object(json_object *array)
{
    json_object *object = json_object_new_object();

    json_object_array_add(array, object);
    return object;
}
