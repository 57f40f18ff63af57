#include "common/http/webhook.h"

#include "common/base/text.h"
#include "common/http/signature.h"

struct transfer *webhook_post(struct http_client *client, const struct webhook *webhook,
                              http_done *done, void *arg)
{
    const char *now = NUMBER(g_get_real_time() / G_USEC_PER_SEC), *body = webhook->body;
    g_autofree char *bearer =
        webhook->token ? g_strconcat("Bearer ", webhook->token, nullptr) : nullptr;
    g_autofree char *signature =
        webhook->secret ? webhook_sign(webhook->secret, webhook->id, now, body, strlen(body))
                        : nullptr;
    const struct http_header headers[] = {
        {"Idempotency-Key", webhook->idempotency_key},
        {"traceparent", webhook->traceparent},
        {"webhook-id", webhook->id},
        {"webhook-timestamp", now},
        {"webhook-signature", signature},
        webhook->more[0],
        webhook->more[1],
        {nullptr},
    };

    return http_send(client,
                     &(struct http_request){.method = "POST",
                                            .url = webhook->url,
                                            .authorization = bearer,
                                            .content_type = "application/json",
                                            .headers = headers,
                                            .body = body,
                                            .timeout = webhook->timeout},
                     done, arg);
}
