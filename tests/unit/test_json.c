#include "common/base/json.h"
#include "tests/unit/units.h"

static void changes_no_number(void **state)
{
    static const char *const texts[] = {
        "[9223372036854775807,-9223372036854775808,9223372036854775808,-9223372036854775809]",
        "{\"a\":123456789012345678901234567890,\"b\":\"123456789012345678901234567890\"}",
        "[\"\\\"\",18446744073709551616,\"\\\\\",18446744073709551616]",
        "[0.1234567890123456789012345,12.50,1e400]",
        "123456789012345678901234567890",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(json_object) value = json_from(texts[i]);

        assert_string_equal(json_text(value), texts[i]);
    }
    for (int indent = 0; indent < 40; indent++) {
        g_autofree char *text = g_strdup_printf("%*s9223372036854775808", indent, "");
        g_autoptr(json_object) value = json_from(text);

        assert_true(json_object_is_type(value, json_type_double));
        assert_string_equal(json_text(value), text + indent);
    }
}

static void refuses_what_is_not_one_document(void **state)
{
    static const char *const texts[] = {"", "{\"a\":", "{} {}", "[1,]", "\"\xff\"", "<html>"};
    json_object *value;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_false(json_parse(texts[i], strlen(texts[i]), &value, nullptr));
    assert_false(json_parse("{}\0x", 4, &value, nullptr));
    assert_true(json_parse("null", 4, &value, nullptr));
    assert_null(value);
}

static bool parses_nested(size_t depth)
{
    g_autofree char *open = g_strnfill(depth, '['), *close = g_strnfill(depth, ']');
    g_autofree char *text = g_strconcat(open, close, nullptr);
    g_autoptr(json_object) value = json_from(text);

    return value != nullptr;
}

static void limits_nesting(void **state)
{
    assert_true(parses_nested(JSON_DEEPEST - 1));
    assert_false(parses_nested(1000000));
}

static void reads_every_surrogate_pair(void **state)
{
    g_autoptr(json_object) spelled = json_from("\"\\\\ud876\\\\udc00\"");

    for (gunichar character = 0x10000; character <= 0x10FFFF; character += 0x101) {
        g_autofree char *text = g_strdup_printf("\"\\u%04X\\u%04x\"", 0xD7C0 + (character >> 10),
                                                0xDC00 + (character & 0x3FF));
        g_autoptr(json_object) value = json_from(text);

        assert_int_equal(g_utf8_get_char(json_object_get_string(value)), character);
    }
    assert_string_equal(json_object_get_string(spelled), "\\ud876\\udc00");
}

static void prunes_only_what_is_too_deep(void **state)
{
    g_autofree char *open = g_strnfill(JSON_DEEPEST, '['), *close = g_strnfill(JSON_DEEPEST, ']');
    g_autofree char *text = g_strconcat("[[\"[\"],", open, close, ",{\"a\":[1]}]", nullptr);
    g_autoptr(GString) pruned = json_prune(text, 1);

    assert_string_equal(pruned->str, "[[\"[\"],\"" JSON_PRUNED "\",{\"a\":[1]}]");
}

int test_json(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_no_number),
        cmocka_unit_test(refuses_what_is_not_one_document),
        cmocka_unit_test(limits_nesting),
        cmocka_unit_test(reads_every_surrogate_pair),
        cmocka_unit_test(prunes_only_what_is_too_deep),
    };

    return cmocka_run_group_tests_name("json", tests, nullptr, nullptr);
}
