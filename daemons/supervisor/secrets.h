/* A look at where the secrets are kept. */
#pragma once

#include "common/config/config.h"

/* Logs each setting whose secret lies in a file that every user of the host may read. */
void secrets_warn_of_exposure(const struct config *config);
