#include "common/engine/census.h"

json_object *census_rename(json_object *target, json_object *item, const char *fields)
{
    g_auto(GStrv) names = g_strsplit_set(fields, " =", -1);

    for (char **pair = names; *pair; pair += 2) {
        if (json_member(item, pair[1]))
            json_object_object_add(target, pair[0], json_object_get(json_member(item, pair[1])));
    }
    return target;
}

json_object *census_add_list(json_object *target, const char *name, json_object *items,
                             const char *fields)
{
    json_object *list = json_object_new_array(), *item;

    JSON_EACH (item, items)
        census_rename(json_append_object(list), item, fields);
    json_object_object_add(target, name, list);
    return list;
}

void census_name_instance(json_object *items, const char *instance, json_object *value)
{
    json_object *item;

    if (!json_object_is_type(value, json_type_string) && !json_object_is_type(value, json_type_int))
        return;
    JSON_EACH (item, items) {
        if (same(json_string(item, "instance"), instance))
            json_set_string(item, "business_id", json_object_get_string(value));
    }
}
