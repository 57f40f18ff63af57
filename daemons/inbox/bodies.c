#include "daemons/inbox/bodies.h"

#include "common/base/text.h"

#include <json_pointer.h>

/* PostgreSQL's numeric holds every number within these. */
#define MOST_DIGITS 6000
#define MOST_EXPONENT_DIGITS 4

/* The checks move *at past what they read, and say what is wrong with it, or NULL. */
static const char *check_string(const char **at)
{
    for (++*at; **at != '"';) {
        gunichar character;
        size_t length = json_read_escape(*at, &character);

        if ((unsigned char)**at < ' ')
            return "a control character that is not escaped";
        if (length && character == 0)
            return "a NUL character";
        if (length && !g_unichar_validate(character))
            return "half of a surrogate pair";
        *at += MAX(length, **at == '\\' ? 2 : 1);
    }
    ++*at;
    return nullptr;
}

static bool skip_digits(const char **at, size_t most)
{
    size_t count = strspn(*at, "0123456789");

    *at += count;
    return count > 0 && count <= most;
}

static const char *check_number(const char **at)
{
    bool good;

    *at += **at == '-';
    good = skip_digits(at, **at == '0' ? 1 : MOST_DIGITS);
    if (good && **at == '.') {
        ++*at;
        good = skip_digits(at, MOST_DIGITS);
    }
    if (good && (**at == 'e' || **at == 'E')) {
        *at += (*at)[1] == '+' || (*at)[1] == '-' ? 2 : 1;
        good = skip_digits(at, MOST_EXPONENT_DIGITS);
    }
    return good ? nullptr : "a malformed value or too long a number";
}

static const char *check_token(const char **at)
{
    size_t plain = strspn(*at, "{}[],: \t\r\n");

    if (!plain && strchr("tfn", **at)) /* true, false or null */
        plain = strspn(*at, "truefalsn");
    *at += plain;
    if (plain)
        return nullptr;
    return **at == '"' ? check_string(at) : check_number(at);
}

/* What json-c has let pass and jsonb would not, so that the event would die and block its key. */
static const char *find_unstorable(const char *text)
{
    const char *problem = g_utf8_validate(text, -1, nullptr) ? nullptr : "bytes that are not UTF-8";

    while (*text && !problem)
        problem = check_token(&text);
    return problem;
}

static int depth_of(json_object *value)
{
    json_object *item;
    int deepest = 0;

    JSON_EACH (item, value) {
        int depth = depth_of(item);

        deepest = MAX(deepest, depth);
    }
    if (!json_object_is_type(value, json_type_object))
        return deepest + json_object_is_type(value, json_type_array);
    json_object_object_foreach (value, key, member) {
        int depth = depth_of(member);

        (void)key;
        deepest = MAX(deepest, depth);
    }
    return deepest + 1;
}

enum body_verdict body_parse(const char **text, size_t length, json_object **body, GError **error)
{
    const char *start = text_without_mark(*text), *unstorable;
    g_autoptr(GError) cause = nullptr;

    length -= (size_t)(start - *text);
    *text = start;
    if (json_parse(start, length, body, &cause) ? depth_of(*body) > DEEPEST_BODY
                                                : cause->code == JSON_TOO_DEEP) {
        (void)fail(error, "the body is nested more than %d deep", DEEPEST_BODY);
        return BODY_TOO_DEEP;
    }
    if (cause)
        (void)fail(error, "the body is not valid JSON: %s", cause->message);
    else if ((unstorable = find_unstorable(start)))
        (void)fail(error, "the body holds %s, which PostgreSQL cannot store", unstorable);
    return *error ? BODY_BROKEN : BODY_GOOD;
}

bool id_is_valid(const char *text)
{
    return *text && g_utf8_validate(text, -1, nullptr) && g_utf8_strlen(text, -1) <= LONGEST_ID;
}

const char *envelope_header(const struct envelope *envelope, const char *name)
{
    g_autofree char *lower = envelope->record ? g_ascii_strdown(name, -1) : nullptr;

    if (!envelope->record)
        return request_header(envelope->request, name);
    if (same(name, RECORD_KEY))
        return envelope->record->key;
    return same(name, RECORD_ID) ? envelope->record->id
                                 : g_hash_table_lookup(envelope->record->headers, lower);
}

bool body_pick(const struct envelope *envelope, json_object *body, const char *place,
               const char **value, GError **error)
{
    json_object *found = nullptr;

    *value = nullptr;
    if (place && *place != '/')
        *value = envelope_header(envelope, place);
    else if (place && body && json_pointer_get(body, place, &found) == 0)
        *value = json_object_get_string(found);
    if (json_object_is_type(found, json_type_string) &&
        strlen(json_object_get_string(found)) < (size_t)json_object_get_string_len(found)) {
        *value = nullptr;
        return fail(error, "%s holds a NUL character", place);
    }
    if (*value && !**value)
        *value = nullptr;
    if (!*value || (id_is_valid(*value) && !json_object_is_type(found, json_type_object) &&
                    !json_object_is_type(found, json_type_array)))
        return true;
    *value = nullptr;
    return fail(error, "%s is not a number or a text of at most %d characters", place, LONGEST_ID);
}
