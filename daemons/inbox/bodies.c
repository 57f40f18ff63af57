#include "daemons/inbox/bodies.h"

#include "common/base/text.h"

#include <json_pointer.h>

static bool has_escaped_nul(const char *text)
{
    for (const char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
        if (g_str_has_prefix(at, "\\u0000"))
            return true;
    }
    return false;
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
    const char *start = text_without_mark(*text);
    g_autoptr(GError) cause = NULL;

    length -= (size_t)(start - *text);
    *text = start;
    if (json_parse(start, length, body, &cause) ? depth_of(*body) > DEEPEST_BODY
                                                : cause->code == JSON_TOO_DEEP) {
        (void)fail(error, "the body is nested more than %d deep", DEEPEST_BODY);
        return BODY_TOO_DEEP;
    }
    if (cause)
        (void)fail(error, "the body is not valid JSON: %s", cause->message);
    else if (has_escaped_nul(start))
        (void)fail(error, "the body holds a NUL character, which PostgreSQL cannot store");
    return *error ? BODY_BROKEN : BODY_GOOD;
}

bool id_is_valid(const char *text)
{
    return *text && g_utf8_validate(text, -1, NULL) && g_utf8_strlen(text, -1) <= LONGEST_ID;
}

const char *envelope_header(const struct envelope *envelope, const char *name)
{
    g_autofree char *lower = envelope->record ? g_ascii_strdown(name, -1) : NULL;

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
    json_object *found = NULL;

    *value = NULL;
    if (place && *place != '/')
        *value = envelope_header(envelope, place);
    else if (place && body && json_pointer_get(body, place, &found) == 0)
        *value = json_object_get_string(found);
    if (json_object_is_type(found, json_type_string) &&
        strlen(json_object_get_string(found)) < (size_t)json_object_get_string_len(found)) {
        *value = NULL;
        return fail(error, "%s holds a NUL character", place);
    }
    if (*value && !**value)
        *value = NULL;
    if (!*value || (id_is_valid(*value) && !json_object_is_type(found, json_type_object) &&
                    !json_object_is_type(found, json_type_array)))
        return true;
    *value = NULL;
    return fail(error, "%s is not a number or a text of at most %d characters", place, LONGEST_ID);
}
