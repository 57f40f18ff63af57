#include "common/engine/observations.h"

const struct observations camunda7_observations = {.lags = false};
