#include "common/handler/fault.h"
#include "tests/unit/units.h"

static void assert_class(enum fault_class class, const char *sqlstates)
{
    g_auto(GStrv) codes = g_strsplit(sqlstates, " ", -1);

    for (char **code = codes; *code; code++) {
        if (fault_class(*code) != class)
            fail_msg("%s is of class %d, not %d", *code, fault_class(*code), class);
    }
}

static void classes_follow_the_manual(void **state)
{
    assert_class(FAULT_CONFLICT, "40001 40P01 55P03 LS409");
    assert_class(FAULT_INCIDENT, "22P02 22012 23505 23502 23514 LS422 LS002 LS003");
    assert_class(FAULT_CODE, "42703 42883 42501 0A000 3F000");
    assert_class(FAULT_RETRY, "P0001 P0002 23503 57014 LS001 ZZ999");
}

static void a_handler_cannot_claim_an_outage(void **state)
{
    assert_class(FAULT_RETRY, "08006 57P01 53300 25006");
}

int test_faults(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_follow_the_manual),
        cmocka_unit_test(a_handler_cannot_claim_an_outage),
    };

    return cmocka_run_group_tests_name("faults", tests, nullptr, nullptr);
}
