/* Finds, at the executor's request, the business key that a job's instance did not inherit. */
#pragma once

#include "common/base/base.h"

/* Answers with MESSAGE_KEY, after as many tries as it takes, unless the job is let go meanwhile. */
void keys_find(int64_t ticket);
