#include "common/engine/observations.h"

#define ODD "its reply is not the list that was asked for"

void observation_needs_list(struct engine_reply *reply, json_object *list)
{
    bool good = json_object_is_type(list, json_type_array);
    json_object *item;

    JSON_EACH (item, list)
        good = good && json_object_is_type(item, json_type_object);
    if (good) {
        engine_reply_set_body(reply, json_object_get(list));
    } else {
        reply->verdict = VERDICT_REFUSED;
        reply->summary = ODD;
    }
}

json_object *observation_refuse(struct inquiry *inquiry)
{
    inquiry->done(inquiry->arg, &(struct engine_reply){VERDICT_REFUSED, ODD});
    return nullptr;
}

bool observation_is_about(json_object *items, const char *field, json_object *ids)
{
    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    json_object *id, *item;

    JSON_EACH (id, ids)
        g_hash_table_add(asked, (char *)json_object_get_string(id));
    JSON_EACH (item, items) {
        if (!g_hash_table_contains(asked, or_else(json_string(item, field), "")))
            return false;
    }
    return true;
}

json_object *observation_reply(const struct inquiry *inquiry, size_t back)
{
    return inquiry_reply(inquiry, json_length(inquiry->replies) - 1 - back);
}

static json_object *list_under(json_object *object, const char *key)
{
    if (!json_member(object, key))
        json_object_object_add(object, key, json_object_new_array());
    return json_member(object, key);
}

static json_object *notes(struct inquiry *inquiry)
{
    if (!inquiry->kept)
        inquiry->kept = json_from("{\"instances\": {}, \"definitions\": {}, \"active\": []}");
    return inquiry->kept;
}

json_object *observation_note(struct inquiry *inquiry, const char *instance, const char *state,
                              const char *definition)
{
    json_object *seen = json_section(json_member(notes(inquiry), "instances"), instance);

    json_set_string(seen, "state", state);
    if (definition) {
        list_under(seen, "waiting");
        json_set_flag(json_member(inquiry->kept, "definitions"), definition, true);
        json_object_array_add(json_member(inquiry->kept, "active"),
                              json_object_new_string(instance));
    }
    return seen;
}

static json_object *answer_with_places(struct inquiry *inquiry)
{
    json_object *answer = json_object_new_object();

    json_object_object_add(answer, "instances",
                           json_object_get(json_member(inquiry->kept, "instances")));
    json_object_object_add(answer, "occupied",
                           json_object_get(json_member(inquiry->question, "occupied")));
    return answer;
}

static json_object *conclude_places(struct inquiry *inquiry)
{
    const struct element_search *search = json_object_get_userdata(inquiry->kept);
    json_object *elements = json_member(inquiry->kept, "elements"), *element, *found;
    json_object *instances = json_member(inquiry->kept, "instances");
    size_t back = json_length(elements);

    JSON_EACH (element, elements) {
        json_object *there = observation_reply(inquiry, --back);

        if (!observation_is_about(there, search->instance_field,
                                  json_member(inquiry->kept, "active")))
            return observation_refuse(inquiry);
        JSON_EACH (found, there) {
            json_object *seen = json_member(instances, json_string(found, search->instance_field));

            json_object_array_add(json_member(seen, "waiting"), json_object_get(element));
        }
    }
    return answer_with_places(inquiry);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(json_object_get_string(*(json_object *const *)a),
                  json_object_get_string(*(json_object *const *)b));
}

static json_object *ask_for_places(struct inquiry *inquiry)
{
    const struct element_search *search = json_object_get_userdata(inquiry->kept);
    json_object *occupied = json_member(inquiry->question, "occupied");
    json_object *elements = list_under(inquiry->kept, "elements"), *element;
    g_autoptr(json_object) distinct = json_object_new_object();

    json_object_object_foreach (json_member(inquiry->kept, "definitions"), definition, unused) {
        JSON_EACH (element, json_member(occupied, definition)) {
            if (!json_flag(distinct, json_object_get_string(element)))
                json_object_array_add(elements, json_object_get(element));
            json_set_flag(distinct, json_object_get_string(element), true);
        }
    }
    json_object_array_sort(elements, compare_texts);
    JSON_EACH (element, elements)
        search->ask_who_is_at(inquiry, json_member(inquiry->kept, "active"),
                              json_object_get_string(element));
    inquiry->conclude = conclude_places;
    return json_length(elements) > 0 ? nullptr : answer_with_places(inquiry);
}

static json_object *conclude_occupied(struct inquiry *inquiry)
{
    const struct element_search *search = json_object_get_userdata(inquiry->kept);
    json_object *occupied = json_member(inquiry->question, "occupied");
    json_object *asked = json_member(inquiry->kept, "asked"), *definition, *count;
    size_t back = json_length(asked);

    JSON_EACH (definition, asked) {
        json_object *elements = list_under(occupied, json_object_get_string(definition));
        json_object *counts = observation_reply(inquiry, --back);

        JSON_EACH (count, counts) {
            const char *element = json_string(count, search->element_field);

            if (element &&
                json_integer(count, search->count_field) + json_integer(count, "incidents") > 0)
                json_object_array_add(elements, json_object_new_string(element));
        }
    }
    return ask_for_places(inquiry);
}

json_object *observation_place(struct inquiry *inquiry, const struct element_search *search)
{
    json_object *asked = list_under(notes(inquiry), "asked");

    json_object_set_userdata(inquiry->kept, (void *)search, nullptr);
    json_object_object_foreach (json_member(inquiry->kept, "definitions"), definition, unused) {
        if (!json_member(json_member(inquiry->question, "occupied"), definition)) {
            json_object_array_add(asked, json_object_new_string(definition));
            search->ask_for_occupied(inquiry, definition);
        }
    }
    inquiry->conclude = conclude_occupied;
    return json_length(asked) > 0 ? nullptr : ask_for_places(inquiry);
}
