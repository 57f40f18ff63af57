/* What an [engine] section leaves unsaid: the CAMUNDA_* variables, and the kind of auth. */
#pragma once

#include "common/config/source.h"

void environment_complete(struct source *source);
