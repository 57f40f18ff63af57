#include "common/base/text.h"
#include "tests/unit/units.h"

static void cuts_between_characters(void **state)
{
    static const char text[] = "aé€😀aé€😀";

    for (size_t limit = 3; limit < strlen(text); limit++) {
        g_autofree char *cut = text_cut(text, limit);

        assert_in_range(strlen(cut), MAX(limit - 3, 3), limit);
        assert_true(g_str_has_suffix(cut, "..."));
        assert_memory_equal(cut, text, strlen(cut) - 3);
        assert_true(g_utf8_validate(cut, -1, nullptr));
    }
}

static void keeps_what_fits_and_mends_what_is_invalid(void **state)
{
    g_autofree char *whole = text_cut("é€", 5);
    g_autofree char *mended = text_cut("a\xff", 10);

    assert_string_equal(whole, "é€");
    assert_string_equal(mended, "a\xef\xbf\xbd");
}

static void escapes_what_a_terminal_would_obey(void **state)
{
    g_autoptr(GString) out = g_string_new(nullptr);

    text_append_printable(out, "é\n\033[2J\r\xc2\x9b\xe2\x80\xa8");
    assert_string_equal(out->str, "é\\n\\u001b[2J\\u000d\\u009b\\u2028");
}

static void suggests_only_near_words(void **state)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();

    g_ptr_array_add(words, "retries");
    g_ptr_array_add(words, "timeout");
    assert_string_equal(text_nearest("timout", words), "timeout");
    assert_string_equal(text_nearest("retires", words), "retries");
    assert_null(text_nearest("colour", words));
}

static void splits_assignments_with_a_quoted_comment_sign(void **state)
{
    g_auto(GStrv) variables = text_assignments("A=\"x #y\" B=2\nC=x #y");
    g_autofree char *joined = g_strjoinv("|", variables);

    assert_string_equal(joined, "A=x #y|B=2|C=x #y");
}

int test_text(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_between_characters),
        cmocka_unit_test(keeps_what_fits_and_mends_what_is_invalid),
        cmocka_unit_test(escapes_what_a_terminal_would_obey),
        cmocka_unit_test(suggests_only_near_words),
        cmocka_unit_test(splits_assignments_with_a_quoted_comment_sign),
    };

    return cmocka_run_group_tests_name("text", tests, nullptr, nullptr);
}
