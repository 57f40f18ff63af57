/* What lockstepctl asks of an engine. */
#pragma once

#include "common/engine/engine.h"

struct census {
    bool lags;
};

extern const struct census camunda7_census, camunda8_census;
