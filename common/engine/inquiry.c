#include "common/engine/inquiry.h"

struct inquiry *inquiry_new(struct engine *engine, const struct command *command, engine_done *done,
                            void *arg)
{
    struct inquiry *inquiry = g_new(struct inquiry, 1);

    *inquiry = (struct inquiry){engine, command, done, arg, .replies = json_object_new_array()};
    return inquiry;
}

struct inquiry *inquiry_about(struct engine *engine, json_object *question, engine_done *done,
                              void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, nullptr, done, arg);

    inquiry->question = question;
    return inquiry;
}

void inquiry_send(struct inquiry *inquiry, const struct engine_request *request)
{
    g_queue_push_tail(&inquiry->requests, g_memdup2(request, sizeof *request));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the request takes the path over. */
void inquiry_ask(struct inquiry *inquiry, char *path, json_object *body)
{
    inquiry_send(inquiry,
                 &(struct engine_request){body ? "POST" : "GET", path, body, .simple = true});
}

static void request_free(void *arg)
{
    struct engine_request *request = arg;

    g_free(request->path);
    json_object_put(request->body);
    g_free(request);
}

static void inquiry_free(struct inquiry *inquiry)
{
    g_queue_clear_full(&inquiry->requests, request_free);
    json_object_put(inquiry->question);
    json_object_put(inquiry->kept);
    json_object_put(inquiry->replies);
    g_free(inquiry);
}

static void send_next(struct inquiry *inquiry);

static void on_reply(void *arg, const struct engine_reply *reply)
{
    struct inquiry *inquiry = arg;
    g_autoptr(json_object) conclusion = nullptr;

    if (reply->verdict != VERDICT_OK) {
        inquiry->done(inquiry->arg, reply);
        inquiry_free(inquiry);
        return;
    }
    json_object_array_add(inquiry->replies, json_object_get(reply->body));
    if (inquiry->requests.length == 0)
        conclusion = inquiry->conclude(inquiry);
    if (conclusion)
        inquiry->done(inquiry->arg, &(struct engine_reply){VERDICT_OK, .body = conclusion});
    if (inquiry->requests.length > 0)
        send_next(inquiry);
    else
        inquiry_free(inquiry);
}

static void send_next(struct inquiry *inquiry)
{
    g_autofree struct engine_request *request = g_queue_pop_head(&inquiry->requests);

    engine_send(inquiry->engine, request, on_reply, inquiry);
}

void inquiry_run(struct inquiry *inquiry, json_object *(*conclude)(struct inquiry *))
{
    inquiry->conclude = conclude;
    send_next(inquiry);
}

json_object *inquiry_reply(const struct inquiry *inquiry, size_t index)
{
    return json_item(inquiry->replies, index);
}

json_object *inquiry_finding(const char *key)
{
    json_object *finding = json_object_new_object();

    if (key)
        json_set_flag(finding, key, true);
    return finding;
}

json_object *inquiry_instance(const char *instance, bool ended)
{
    json_object *finding = inquiry_finding(instance && ended ? "ended" : nullptr);

    json_set_string(finding, "instance", instance);
    return finding;
}
