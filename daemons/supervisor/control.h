/* The socket that lockstepctl talks to. Its mode admits our user, our group and root. */
#pragma once

#include "common/base/base.h"

bool control_listen(const char *path, GError **error);
void control_close(void);
