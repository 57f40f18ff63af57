/* Correlation ids, which have the form of a W3C traceparent. */
#pragma once

#include "common/base/base.h"

/* The text if it is one, and else NULL. */
const char *traceparent_checked(const char *text);

/* A copy of the given one if it is valid, and else a new one. */
char *traceparent_continue(const char *given);
