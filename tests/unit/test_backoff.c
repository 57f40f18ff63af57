#include "common/base/backoff.h"
#include "tests/unit/units.h"

static void doubles_up_to_the_cap(void **state)
{
    assert_in_range(backoff_delay(100, 1000, 1), 100, 120);
    assert_in_range(backoff_delay(100, 1000, 3), 400, 480);
    assert_in_range(backoff_delay(100, 1000, 5), 1000, 1200);
    assert_in_range(backoff_delay(100, 1000, INT64_MAX), 1000, 1200);
}

static void copes_with_odd_settings(void **state)
{
    assert_int_equal(backoff_delay(0, 1000, INT64_MAX), 0);
    assert_in_range(backoff_delay(5000, 1000, 2), 5000, 6000);
    assert_in_range(backoff_delay(100, 1000, -3), 100, 120);
}

static void has_jitter(void **state)
{
    int64_t first = backoff_delay(HOUR, HOUR, 1);
    bool varied = false;

    for (int i = 0; i < 10; i++)
        varied |= backoff_delay(HOUR, HOUR, 1) != first;
    assert_true(varied);
}

int test_backoff(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_up_to_the_cap),
        cmocka_unit_test(copes_with_odd_settings),
        cmocka_unit_test(has_jitter),
    };

    return cmocka_run_group_tests_name("backoff", tests, nullptr, nullptr);
}
