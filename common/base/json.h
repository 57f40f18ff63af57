/* json-c, made strict, exact about numbers, and tolerant of missing members. */
#pragma once

#include "common/base/base.h"

#include <json.h>

/* Just above what the engines accept, so that no variable can make a whole reply unreadable. */
#define JSON_DEEPEST 1024

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/*
 * Parses `length` bytes that a NUL follows. JSON's null gives true and a NULL *value.
 * An integer beyond 64 bits becomes a double that prints as its own digits.
 */
bool json_parse(const char *text, size_t length, json_object **value, GError **error);

/* The code of json_parse's error for text that is nested deeper than JSON_DEEPEST. */
#define JSON_TOO_DEEP json_tokener_error_depth

/* Reads \uXXXX, or a surrogate pair of them. Returns its length, or 0 if the text has none. */
size_t json_read_escape(const char *text, gunichar *character);

/*
 * A copy of the text in which each value within `level` containers is the string JSON_PRUNED, if it
 * goes deeper than JSON_DEEPEST. The rest of such a document can then be read.
 */
#define JSON_PRUNED "lockstep:nested-too-deep"
GString *json_prune(const char *text, int level);

/* For text that Lockstep or PostgreSQL wrote: NULL when it is NULL or cannot be read. */
json_object *json_from(const char *text);

/* Compact text, owned by the value. */
const char *json_text(json_object *value);

/* These give NULL or 0 when the container or the member is missing or of another kind. */
json_object *json_member(json_object *object, const char *key);
const char *json_string(json_object *object, const char *key);
int64_t json_integer(json_object *object, const char *key);
bool json_flag(json_object *object, const char *key);
size_t json_length(json_object *array);
json_object *json_item(json_object *array, size_t index);

/* A new array of one member of each item that has it. */
json_object *json_column(json_object *array, const char *key);

#define JSON_EACH(item, array)                                                                     \
    for (size_t item##_index = 0; item##_index < json_length(array) &&                             \
                                  ((item) = json_object_array_get_idx((array), item##_index), 1);  \
         item##_index++)

/* A NULL string or list adds nothing. */
void json_set_string(json_object *object, const char *key, const char *value);
void json_set_strings(json_object *object, const char *key, char *const *values);
void json_set_integer(json_object *object, const char *key, int64_t value);
void json_set_flag(json_object *object, const char *key, bool value);

/* The object under key, added first if it is missing. */
json_object *json_section(json_object *object, const char *key);

/* Adds an empty object to an array and returns it. */
json_object *json_append_object(json_object *array);
