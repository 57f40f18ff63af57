#include "common/engine/camunda7.h"
#include "common/engine/numbers.h"
#include "tests/unit/units.h"

static void assert_written(const char *value, const char *kind, const char *type, const char *sent)
{
    g_autofree char *variables = g_strdup_printf("{\"x\":%s}", value);
    g_autofree char *types = kind ? g_strdup_printf("{\"x\":\"%s\"}", kind) : nullptr;
    g_autoptr(json_object) typed = camunda7_write_variables(variables, types, nullptr);

    assert_string_equal(json_text(json_member(json_member(typed, "x"), "value")), sent);
    assert_string_equal(json_string(json_member(typed, "x"), "type"), type);
}

static void a_number_is_exact_or_a_string(void **state)
{
    assert_written("2147483647", nullptr, "Integer", "2147483647");
    assert_written("2147483648", nullptr, "Long", "2147483648");
    assert_written("12.50", nullptr, "Double", "12.50");
    assert_written("0.00", nullptr, "Double", "0.00");
    assert_written("0.30000000000000004", nullptr, "Double", "0.30000000000000004");
    assert_written("0.10000000000000001", nullptr, "String", "\"0.10000000000000001\"");
    assert_written("9007199254740993.0", nullptr, "String", "\"9007199254740993.0\"");
    assert_written("9223372036854775809", nullptr, "String", "\"9223372036854775809\"");
    assert_written("100000000000000000000", nullptr, "Double", "1.00000000000000e+20");
    assert_written("1e400", nullptr, "String", "\"1e400\"");
    assert_written("1e-400", nullptr, "String", "\"1e-400\"");
}

static void numbers_inside_documents_are_exact_too(void **state)
{
    g_autoptr(json_object) value = json_from("{\"a\":[1,{\"b\":0.10000000000000001}],\"c\":1.5}");

    numbers_fit_engine(value);
    assert_string_equal(json_text(value), "{\"a\":[1,{\"b\":\"0.10000000000000001\"}],\"c\":1.5}");
}

static void every_millisecond_survives(void **state)
{
    for (int ms = 0; ms < 1000; ms++) {
        g_autofree char *given = g_strdup_printf("\"2024-01-01T05:29:59.%03d+05:30\"", ms);
        g_autofree char *sent = g_strdup_printf("\"2023-12-31T23:59:59.%03d+0000\"", ms);

        assert_written(given, "instant", "Date", sent);
    }
    assert_written("\"2024-01-01T00:00:00.999999+00:00\"", "instant", "Date",
                   "\"2024-01-01T00:00:00.999+0000\"");
}

static void the_sql_type_decides(void **state)
{
    assert_written("1", "bigint", "Long", "1");
    assert_written("1", "double", "Double", "1");
    assert_written("\"a\"", "json", "Json", "\"\\\"a\\\"\"");
    assert_written("null", "bigint", "Null", "null");
}

static void refuses_a_time_that_is_no_instant(void **state)
{

    g_autoptr(GError) error = nullptr;

    assert_null(
        camunda7_write_variables("{\"due\":\"infinity\"}", "{\"due\":\"instant\"}", &error));
    assert_contains(error->message, "due");
}

static void reads_the_dates_of_every_fork(void **state)
{
    g_autoptr(json_object) typed =
        json_from("{\"a\":{\"type\":\"Date\",\"value\":\"2024-01-01T00:00:00.000+0530\"},"
                  "\"b\":{\"type\":\"Date\",\"value\":\"2024-01-01T00:00:00.000Z\"}}");
    char *problem = nullptr;
    g_autoptr(json_object) plain = camunda7_read_variables(typed, &problem);

    assert_null(problem);
    assert_string_equal(json_string(plain, "a"), "2024-01-01T00:00:00.000+05:30");
    assert_string_equal(json_string(plain, "b"), "2024-01-01T00:00:00.000Z");
}

int test_variables(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_exact_or_a_string),
        cmocka_unit_test(numbers_inside_documents_are_exact_too),
        cmocka_unit_test(every_millisecond_survives),
        cmocka_unit_test(the_sql_type_decides),
        cmocka_unit_test(refuses_a_time_that_is_no_instant),
        cmocka_unit_test(reads_the_dates_of_every_fork),
    };

    return cmocka_run_group_tests_name("variables", tests, nullptr, nullptr);
}
