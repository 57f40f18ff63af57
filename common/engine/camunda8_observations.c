#include "common/engine/observations.h"

const struct observations camunda8_observations = {.lags = true};
