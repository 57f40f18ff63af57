#include "common/http/signature.h"

#define PREFIX "whsec_"
#define SHA256_BYTES 32

static const char *without_prefix(const char *secret)
{
    return secret + (g_str_has_prefix(secret, PREFIX) ? strlen(PREFIX) : 0);
}

bool webhook_secret_is_valid(const char *secret)
{
    return g_regex_match_simple(
        "\\A([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?\\z",
        without_prefix(secret), 0, 0);
}

char *hmac_sign(const void *key, size_t key_length, const char *prefix, const char *body,
                size_t length, enum digest_form form)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, key_length);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof digest;

    g_hmac_update(hmac, (const guchar *)prefix, -1);
    g_hmac_update(hmac, (const guchar *)body, (gssize)length);
    if (form == AS_HEX)
        return g_strdup(g_hmac_get_string(hmac));
    g_hmac_get_digest(hmac, digest, &size);
    return g_base64_encode(digest, size);
}

char *webhook_sign(const char *secret, const char *id, const char *timestamp, const char *body,
                   size_t length)
{
    const char *encoded_key = without_prefix(secret);
    g_autofree char *padding = g_strnfill((4 - strlen(encoded_key) % 4) % 4, '=');
    g_autofree char *padded = g_strconcat(encoded_key, padding, nullptr);
    g_autofree char *prefix = g_strjoin(".", id, timestamp, "", nullptr);
    gsize key_length;
    g_autofree guchar *key = g_base64_decode(padded, &key_length);
    g_autofree char *digest = hmac_sign(key, key_length, prefix, body, length, AS_BASE64);

    return g_strconcat("v1,", digest, nullptr);
}
