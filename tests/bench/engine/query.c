#include "query.h"

static json_object *find(json_object *query, const char *pointer)
{
    json_object *value = nullptr;

    return json_pointer_get(query, pointer, &value) == 0 ? value : nullptr;
}

const char *query_text(json_object *query, const char *pointer)
{
    return json_object_get_string(find(query, pointer));
}

guint32 query_number(json_object *query, const char *pointer)
{
    return (guint32)json_object_get_int(find(query, pointer));
}

void query_echo_ids(GString *output, json_object *query, const char *pointer, const char *before,
                    const char *after)
{
    json_object *ids = find(query, pointer);

    for (size_t i = 0; ids && i < json_object_array_length(ids); i++) {
        g_string_append(output, i ? "," : "");
        g_string_append(output, before);
        g_string_append(output, json_object_get_string(json_object_array_get_idx(ids, i)));
        g_string_append(output, after);
    }
}
