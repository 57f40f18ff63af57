/* Camunda 8's REST API v2. It refuses unknown fields, so only those of 8.8 are sent. */
#pragma once

#include "common/engine/engine.h"

extern const struct dialect camunda8;

/* Whether a version is 8.minor or later. */
bool camunda8_at_least(const char *version, int minor);

/* Keys stay text: they pass 2^53. */
const char *camunda8_key(json_object *item, const char *name);

/* For an instance as a search shows it. */
bool camunda8_has_ended(json_object *instance);
