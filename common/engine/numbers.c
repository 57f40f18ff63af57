#include "common/engine/numbers.h"

#include <math.h>
#include <stdio.h>

/* Without sign, point, exponent, or zeros at either end. */
static char *significant_digits(const char *text)
{
    GString *digits = g_string_new(nullptr);

    for (; *text && *text != 'e' && *text != 'E'; text++) {
        if (g_ascii_isdigit(*text) && (digits->len || *text != '0'))
            g_string_append_c(digits, *text);
    }
    while (digits->len && digits->str[digits->len - 1] == '0')
        g_string_truncate(digits, digits->len - 1);
    return g_string_free(digits, FALSE);
}

/* The fewest digits that name this double: what an engine will print for it. */
static void print_shortest(char *text, size_t size, double value)
{
    /* Up to fifteen digits always survive, except in numbers too small to have full precision. */
    for (int decimals = isnormal(value) ? 14 : 0; decimals <= 16; decimals++) {
        snprintf(text, size, "%.*e", decimals, value);
        if (g_ascii_strtod(text, nullptr) == value)
            return;
    }
}

json_object *number_for_engine(json_object *number)
{
    const char *text = json_text(number);
    double value = g_ascii_strtod(text, nullptr);
    char shortest[32];
    g_autofree char *given = significant_digits(text);
    g_autofree char *kept = nullptr;

    print_shortest(shortest, sizeof shortest, value);
    kept = significant_digits(shortest);
    if (!isfinite(value) || !same(given, kept))
        return json_object_new_string(text);
    /* Without a point, an engine would take it for an integer that overflows. */
    return json_object_new_double_s(value,
                                    strchr(text, '.') && strlen(text) < 32 ? text : shortest);
}

void numbers_fit_engine(json_object *container)
{
    json_object *item;

    JSON_EACH (item, container) {
        if (json_object_is_type(item, json_type_double))
            json_object_array_put_idx(container, item_index, number_for_engine(item));
        else
            numbers_fit_engine(item);
    }
    if (!json_object_is_type(container, json_type_object))
        return;
    json_object_object_foreach (container, key, value) {
        if (json_object_is_type(value, json_type_double))
            json_object_object_add(container, key, number_for_engine(value));
        else
            numbers_fit_engine(value);
    }
}
