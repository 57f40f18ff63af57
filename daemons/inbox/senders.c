#include "daemons/inbox/senders.h"

#include "common/base/text.h"
#include "common/http/signature.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

/* Digests are compared, so that not even the length shows. */
static bool matches(const char *given, const char *expected)
{
    unsigned char first[SHA256_DIGEST_LENGTH], second[SHA256_DIGEST_LENGTH];

    SHA256((const unsigned char *)given, strlen(given), first);
    SHA256((const unsigned char *)expected, strlen(expected), second);
    return CRYPTO_memcmp(first, second, sizeof first) == 0;
}

static bool any_matches(char **given, const char *expected)
{
    bool found = false;

    for (; *given; given++)
        found |= matches(*given, expected);
    return found;
}

static const char *credentials(struct evhttp_request *request, const char *scheme)
{
    const char *header = or_else(request_header(request, "Authorization"), "");

    if (g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return "";
    return header + strlen(scheme) + strspn(header + strlen(scheme), " ");
}

static bool is_fresh(const char *timestamp, int64_t tolerance)
{
    int64_t seconds;

    return timestamp &&
           g_ascii_string_to_signed(timestamp, 10, 0, INT32_MAX * INT64_C(4), &seconds, nullptr) &&
           ABS(seconds * SECOND - g_get_real_time() / 1000) <= tolerance;
}

/* What the sender offers, and for a signed time, that time. */
struct offer {
    char **proofs;
    const char *timestamp;
};

static struct offer read_offer(struct evhttp_request *request, const struct source_config *source)
{
    struct offer offer = {};

    switch (source->auth) {
    case SENDER_STANDARD_WEBHOOKS:
        offer.proofs =
            g_strsplit(or_else(request_header(request, "webhook-signature"), ""), " ", 20);
        offer.timestamp = or_else(request_header(request, "webhook-timestamp"), "");
        break;
    case SENDER_STRIPE:
        offer.proofs =
            g_strsplit(or_else(request_header(request, "Stripe-Signature"), ""), ",", 20);
        offer.timestamp = "";
        for (char **part = offer.proofs; *part; part++) {
            if (g_str_has_prefix(g_strstrip(*part), "t="))
                offer.timestamp = *part + strlen("t=");
        }
        break;
    case SENDER_HMAC:
        offer.proofs =
            g_strsplit(or_else(request_header(request, source->signature_header), ""), ",", 20);
        break;
    default:
        offer.proofs = g_strsplit(
            credentials(request, source->auth == SENDER_BASIC ? "Basic " : "Bearer "), "\n", 1);
    }
    return offer;
}

static bool hmac_matches(char **proofs, const char *secret, const char *body, size_t length)
{
    g_autofree char *hex = hmac_sign(secret, strlen(secret), "", body, length, AS_HEX);
    g_autofree char *upper = g_ascii_strup(hex, -1);
    g_autofree char *named = g_strconcat("sha256=", hex, nullptr);
    g_autofree char *base64 = hmac_sign(secret, strlen(secret), "", body, length, AS_BASE64);

    return any_matches(proofs, named) || any_matches(proofs, hex) || any_matches(proofs, upper) ||
           any_matches(proofs, base64);
}

static bool proves(struct evhttp_request *request, int auth, const struct offer *offer,
                   const char *secret)
{
    size_t length;
    const char *body = request_body(request, &length);
    g_autofree char *expected = nullptr, *prefix = nullptr, *digest = nullptr;

    switch (auth) {
    case SENDER_STANDARD_WEBHOOKS:
        expected = webhook_sign(secret, or_else(request_header(request, "webhook-id"), ""),
                                offer->timestamp, body, length);
        break;
    case SENDER_STRIPE:
        prefix = g_strconcat(offer->timestamp, ".", nullptr);
        digest = hmac_sign(secret, strlen(secret), prefix, body, length, AS_HEX);
        expected = g_strconcat("v1=", digest, nullptr);
        break;
    case SENDER_HMAC:
        return hmac_matches(offer->proofs, secret, body, length);
    case SENDER_BASIC:
        expected = g_base64_encode((const guchar *)secret, strlen(secret));
        break;
    default:
        expected = g_strdup(secret);
    }
    return any_matches(offer->proofs, expected);
}

bool sender_is_genuine(struct evhttp_request *request, const struct source_config *source,
                       GError **error)
{
    g_auto(GStrv) secrets = nullptr, proofs = nullptr;
    struct offer offer;
    bool proven = false;

    if (source->auth == SENDER_NONE)
        return true;
    secrets = text_lines(source->secret);
    offer = read_offer(request, source);
    proofs = offer.proofs;
    for (char **secret = secrets; *secret; secret++)
        proven |= proves(request, source->auth, &offer, *secret);
    if (!proven)
        return fail(error, "the signature or the credentials are missing or wrong");
    return !offer.timestamp || is_fresh(offer.timestamp, source->tolerance) ||
           fail(error, "the signed time is too far from ours");
}

char *sender_name(struct evhttp_request *request, const char *tokens)
{
    g_auto(GStrv) lines = text_lines(tokens);
    const char *given = credentials(request, "Bearer ");
    char *name = nullptr;

    for (char **line = lines; *line; line++) {
        const char *colon = strchr(*line, ':');

        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `given` ends within its header. */
        if (matches(given, colon ? colon + 1 + strspn(colon + 1, " ") : *line) && *given && !name)
            name = g_strchomp(g_strndup(*line, colon ? (size_t)(colon - *line) : 0));
    }
    return name;
}
