#include "common/engine/census.h"

const struct census camunda7_census = {.lags = false};
