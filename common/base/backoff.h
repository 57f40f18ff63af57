/* The one retry policy: double the wait up to a cap, with jitter so that hosts drift apart. */
#pragma once

#include "common/base/base.h"

/* The wait after this many failures in a row (1 or more); up to a fifth longer at random. */
int64_t backoff_delay(int64_t first, int64_t cap, int64_t failures);
