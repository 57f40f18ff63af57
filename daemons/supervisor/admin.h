/* The admin listener: /healthz, /readyz and /metrics. It changes nothing and asks for no login. */
#pragma once

#include "common/base/base.h"

bool admin_listen(const char *address, GError **error);
