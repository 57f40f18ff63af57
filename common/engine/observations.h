/* What the reconciler asks of an engine. */
#pragma once

#include "common/engine/engine.h"

struct observations {
    bool lags;
};

extern const struct observations camunda7_observations, camunda8_observations;
