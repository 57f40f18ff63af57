/* The checks that concern more than one setting. */
#pragma once

#include "common/config/config.h"

bool rules_check(const struct config *config, GError **error);
