/*
 * Changes an input whose lines are JSON so that they stay JSON. json-c and GLib tell libFuzzer
 * nothing, so the linker routes two of their functions through here, to learn the names and the
 * values that the code has just looked for.
 */
#include "common/base/json.h"
#include "tests/fuzz/fuzz.h"

#define REMEMBERED 32

struct words {
    char recent[REMEMBERED][48];
    unsigned count;
};

static struct words names, values;

static void remember(struct words *words, const char *word)
{
    if (word && g_str_is_ascii(word))
        g_strlcpy(words->recent[words->count++ % REMEMBERED], word, sizeof *words->recent);
}

json_object *__real_json_object_object_get(const json_object *object, const char *key);
json_object *__wrap_json_object_object_get(const json_object *object, const char *key);
json_object *__wrap_json_object_object_get(const json_object *object, const char *key)
{
    remember(&names, key);
    return __real_json_object_object_get(object, key);
}

int __real_g_strcmp0(const char *a, const char *b);
int __wrap_g_strcmp0(const char *a, const char *b);
int __wrap_g_strcmp0(const char *a, const char *b)
{
    remember(&values, b);
    return __real_g_strcmp0(a, b);
}

static size_t below(GRand *dice, size_t end)
{
    return g_rand_int(dice) % end;
}

static json_object *any_value(GRand *dice)
{
    /* clang-format off */
    static const char *const usual[] = {
        "null", "true", "0", "1", "-1", "1.5", "1e999", "9223372036854775807",
        "-9223372036854775808", "18446744073709551616", "\"\"", "\"1\"", "\"1\"", "\"\\u0000\"",
        "\"2024-03-01T00:00:00.000+0000\"", "\"9999-12-31T23:59:59.999-23:59\"", "[]", "[{}]",
        "[null]", "{}", "{}",
    };
    /* clang-format on */

    if (below(dice, 4) == 0)
        return json_object_new_string(values.recent[below(dice, REMEMBERED)]);
    return json_from(usual[below(dice, G_N_ELEMENTS(usual))]);
}

static const char *any_key(GRand *dice, json_object *object)
{
    size_t skipped = below(dice, (size_t)json_object_object_length(object) + 2);

    json_object_object_foreach (object, key, member) {
        (void)member;
        if (skipped-- == 0)
            return key;
    }
    return names.recent[below(dice, REMEMBERED)];
}

/* Returns a new reference: to `value`, changed within, or to something else. */
static json_object *change(GRand *dice, json_object *value)
{
    if (below(dice, 12) == 0)
        return any_value(dice);
    if (json_object_is_type(value, json_type_array)) {
        size_t index = below(dice, json_length(value) + 1);

        json_object_array_put_idx(value, index, change(dice, json_item(value, index)));
    } else if (json_object_is_type(value, json_type_object)) {
        g_autofree char *key = g_strdup(any_key(dice, value));

        json_object_object_add(value, key, change(dice, __real_json_object_object_get(value, key)));
    } else {
        return any_value(dice);
    }
    return json_object_get(value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autofree char *text = g_strndup((char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(json_object) before = nullptr, after = nullptr;
    g_autofree char *changed = nullptr;
    char **line;

    if (!*lines || below(dice, 4) == 0)
        return LLVMFuzzerMutate(data, size, most);
    line = &lines[below(dice, g_strv_length(lines))];
    before = json_from(*line);
    after = change(dice, before);
    replace_text(line, json_text(after));
    changed = g_strjoinv("\n", lines);
    size = MIN(strlen(changed), most);
    memcpy(data, changed, size);
    return size;
}
