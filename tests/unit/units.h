/* Each file holds one group of tests, which main.c runs. */
#pragma once

#include "common/base/base.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail /* cmocka has its own */
#include <cmocka.h>

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" does not contain \"%s\"", (text), (part));                            \
    } while (0)

int test_backoff(void);
int test_bpmn(void);
int test_config(void);
int test_faults(void);
int test_json(void);
int test_messages(void);
int test_text(void);
int test_variables(void);
