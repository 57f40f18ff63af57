#include "common/engine/census.h"

const struct census camunda8_census = {.lags = true};
