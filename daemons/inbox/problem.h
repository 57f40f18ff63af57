/* How the inbox words a status. */
#pragma once

#include "common/base/json.h"

const char *status_title(int status);

/* An RFC 9457 problem. It takes over `more`, which may be NULL. */
json_object *problem_new(int status, const char *detail, json_object *more);
