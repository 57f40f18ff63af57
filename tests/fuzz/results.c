/* What a web service, a program or a broker gives as a job's result, up to the engines' forms. */
#include "common/engine/camunda7.h"
#include "common/engine/numbers.h"
#include "common/handler/contract.h"
#include "tests/fuzz/fuzz.h"

static void check_variables(json_object *variables)
{
    g_autoptr(json_object) typed = camunda7_write_variables(json_text(variables), nullptr, nullptr);
    g_autofree char *problem = nullptr;
    g_autoptr(json_object) plain = camunda7_read_variables(typed, &problem);
    g_autoptr(json_object) fitted = nullptr;

    g_assert_null(problem);
    g_assert_cmpint(json_object_object_length(plain), <=, json_object_object_length(variables));
    numbers_fit_engine(variables);
    fitted = json_from(json_text(variables));
    g_assert_nonnull(fitted);
}

static void check_count(json_object *result, const char *name, int64_t most)
{
    g_assert_cmpint(json_integer(result, name), >=, 0);
    g_assert_cmpint(json_integer(result, name), <=, most);
}

void fuzz(const char *bytes, size_t length)
{
    static const char *const kinds[] = {"complete", "bpmn_error", "fail", nullptr};
    g_autoptr(json_object) answer = nullptr, result = nullptr;
    g_autoptr(GError) error = nullptr;

    if (!json_parse(bytes, length, &answer, nullptr))
        return;
    result = contract_read_result(answer, &error);
    g_assert_true(!result == !!error);
    if (!result)
        return;
    /* No escape may spoil the encoding. What was not UTF-8 before, PostgreSQL refuses. */
    if (g_utf8_validate(bytes, -1, nullptr))
        g_assert_true(g_utf8_validate(json_text(result), -1, nullptr));
    g_assert_true(*json_string(result, "job_id"));
    g_assert_true(g_strv_contains(kinds, json_string(result, "kind")));
    g_assert_true(same(json_string(result, "kind"), "bpmn_error") ==
                  (json_string(result, "error_code") != nullptr));
    check_count(result, "retries", INT32_MAX);
    check_count(result, "retry_in", 3650 * DAY);
    if (json_member(result, "variables"))
        check_variables(json_member(result, "variables"));
}
