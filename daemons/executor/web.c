/* Calls to a handler that is a web service. */
#include "common/http/webhook.h"
#include "daemons/executor/service.h"

static bool is_outage(const struct http_reply *reply)
{
    if (reply->result != HTTP_ANSWERED)
        return reply->result != HTTP_TOO_LARGE && reply->result != HTTP_TIMED_OUT;
    return reply->status == 429 || reply->status == 502 || reply->status == 503;
}

static void on_reply(void *arg, const struct http_reply *reply)
{
    struct task *task = arg;
    g_autofree char *status = g_strdup_printf("the handler answered HTTP %ld", reply->status);
    g_autoptr(GError) error = nullptr;
    json_object *result;

    if (task->cancelled)
        service_missed(task);
    else if (is_outage(reply))
        service_away(
            task, &(struct setback){reply->result == HTTP_UNTRUSTED ? HEALTH_REFUSED : HEALTH_AWAY,
                                    reply->result == HTTP_ANSWERED ? status : reply->reason,
                                    MIN(reply->retry_after, LONGEST_RETRY_AFTER),
                                    reply->result == HTTP_NO_REPLY || reply->status == 502});
    else if (reply->result == HTTP_TIMED_OUT)
        service_failed(task, "the handler did not answer within its timeout", nullptr);
    else if (reply->status / 100 != 2)
        service_failed(task, status, reply->body->str);
    else if ((result = service_read_answer(task, reply->body, &error)))
        service_answered(task, result);
    else
        service_failed(task, error->message, reply->body->str);
}

void web_call(struct task *task)
{
    const struct job_config *config = task->type->config;
    const char *key = json_string(task->contract, "idempotencyKey");
    const struct webhook call = {
        .url = config->http,
        .token = config->token,
        .secret = config->secret,
        .id = key,
        .idempotency_key = key,
        .traceparent = task->job->correlation_id,
        .body = json_text(task->contract),
        .timeout = config->timeout,
    };

    task->call = webhook_post(task->type->service->http, &call, on_reply, task);
}
