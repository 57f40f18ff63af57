/* Signatures of requests: HMAC-SHA256, plain and as the Standard Webhooks specification has it. */
#pragma once

#include "common/base/base.h"

enum digest_form {
    AS_HEX,
    AS_BASE64
};

/* Of the prefix and then the body. */
char *hmac_sign(const void *key, size_t key_length, const char *prefix, const char *body,
                size_t length, enum digest_form form);

/* A secret is base64, with or without "whsec_" before it. */
bool webhook_secret_is_valid(const char *secret);

/* The value of the header webhook-signature. */
char *webhook_sign(const char *secret, const char *id, const char *timestamp, const char *body,
                   size_t length);
