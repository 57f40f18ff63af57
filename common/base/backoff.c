#include "common/base/backoff.h"

int64_t backoff_delay(int64_t first, int64_t cap, int64_t failures)
{
    int64_t delay = first;

    while (--failures > 0 && delay > 0 && delay < cap)
        delay *= 2;
    delay = MIN(delay, MAX(cap, first));
    return delay + (int64_t)((double)delay * g_random_double_range(0, 0.2));
}
