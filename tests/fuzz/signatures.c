/*
 * A request's headers and body, a line each, in the order of `enum line`. Nothing that the fuzzer
 * makes up may pass for a sender; with the right proof put first, an HMAC always must.
 */
#include "common/http/signature.h"
#include "common/http/trace.h"
#include "daemons/inbox/senders.h"
#include "tests/fuzz/fuzz.h"

enum line {
    PROOF,
    TIMESTAMP,
    ID,
    BODY,
    LINES
};

static const char *sent[LINES];

/* These two stand in for the HTTP server. */
const char *request_header(struct evhttp_request *request, const char *name)
{
    if (same(name, "webhook-timestamp"))
        return sent[TIMESTAMP];
    return sent[same(name, "webhook-id") ? ID : PROOF];
}

const char *request_body(struct evhttp_request *request, size_t *length)
{
    *length = strlen(or_else(sent[BODY], ""));
    return or_else(sent[BODY], "");
}

static bool passes(int auth, const char *secret)
{
    struct source_config source = {
        .auth = auth, .secret = secret, .signature_header = "Signature", .tolerance = INT64_MAX};

    return sender_is_genuine(nullptr, &source, nullptr);
}

static void check_true_proofs(const char *secret)
{
    size_t length;
    const char *body = request_body(nullptr, &length), *noise = sent[PROOF];
    const char *time = or_else(sent[TIMESTAMP], "");
    g_autofree char *digest = hmac_sign(secret, strlen(secret), "", body, length, AS_HEX);
    g_autofree char *hmac = g_strjoin(",", digest, noise, nullptr);
    g_autofree char *signature = webhook_sign(secret, or_else(sent[ID], ""), time, body, length);
    g_autofree char *webhook = g_strjoin(" ", signature, noise, nullptr);

    sent[PROOF] = hmac;
    g_assert_true(passes(SENDER_HMAC, secret));
    sent[PROOF] = webhook;
    if (passes(SENDER_STANDARD_WEBHOOKS, secret))
        g_assert_true(g_regex_match_simple("\\A[-+]?[0-9]+\\z", time, G_REGEX_RAW, 0));
    else
        g_assert_false(g_regex_match_simple("\\A1[0-9]{9}\\z", time, G_REGEX_RAW, 0));
}

void fuzz(const char *bytes, size_t length)
{
    static const int schemes[] = {SENDER_STANDARD_WEBHOOKS, SENDER_STRIPE, SENDER_HMAC,
                                  SENDER_BASIC, SENDER_BEARER};
    g_auto(GStrv) lines = g_strsplit(bytes, "\n", LINES);
    /* It differs with each input, or libFuzzer would learn it from the comparisons. */
    g_autofree char *secret = g_compute_checksum_for_string(G_CHECKSUM_SHA256, bytes, -1);
    g_autofree char *tokens = g_strconcat("shop: ", secret, nullptr);
    g_autofree char *trace = traceparent_continue(*lines);

    for (unsigned i = 0; i < LINES; i++)
        sent[i] = i < g_strv_length(lines) ? lines[i] : nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++)
        g_assert_false(passes(schemes[i], secret));
    g_assert_null(sender_name(nullptr, tokens));
    g_assert_true(g_regex_match_simple("\\A[0-9a-f-]{55}\\z", trace, 0, 0));
    check_true_proofs(secret);
}
