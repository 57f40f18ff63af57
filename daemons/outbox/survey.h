/*
 * A regular look at the whole queue: for the status and the metrics, and to find events whose
 * target the config does not know.
 */
#pragma once

#include "common/base/json.h"

void survey_init(void);

/* Takes the free connection if a look is due. */
bool survey_start(void);

void survey_describe(json_object *into);
