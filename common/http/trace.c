#include "common/http/trace.h"

const char *traceparent_checked(const char *text)
{
    static const size_t digits[] = {2, 32, 16, 2};
    const char *at = text;

    for (size_t i = 0; at && i < G_N_ELEMENTS(digits); i++) {
        if (strspn(at, "0123456789abcdef") != digits[i] || at[digits[i]] != (i < 3 ? '-' : '\0'))
            return nullptr;
        at += digits[i] + 1;
    }
    return text;
}

char *traceparent_continue(const char *given)
{
    if (traceparent_checked(given))
        return g_strdup(given);
    return g_strdup_printf("00-%08x%08x%08x%08x-%08x%08x-00", g_random_int(), g_random_int(),
                           g_random_int(), g_random_int(), g_random_int(), g_random_int());
}
