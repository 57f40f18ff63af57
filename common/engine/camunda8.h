/* Camunda 8's REST API v2. It refuses unknown fields, so only those of 8.8 are sent. */
#pragma once

#include "common/engine/engine.h"

extern const struct dialect camunda8;
