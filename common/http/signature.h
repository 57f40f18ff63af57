/* Signatures as the Standard Webhooks specification has them. */
#pragma once

#include "common/base/base.h"

/* A secret is base64, with or without "whsec_" before it. */
bool webhook_secret_is_valid(const char *secret);

/* The value of the header webhook-signature. */
char *webhook_sign(const char *secret, const char *id, const char *timestamp, const char *body);
