#include "common/engine/request.h"

#include "common/engine/auth.h"

struct call {
    struct engine *engine;
    struct engine_request request;
    engine_done *done;
    void *arg;
    unsigned era;
    unsigned credentials;
    bool resent;
    GString *summary;
};

static void authorize(struct call *call);

static void note_health(const struct call *call, const struct engine_reply *reply)
{
    struct gate *gate = &call->engine->gate;
    enum verdict verdict = reply->verdict;

    if (verdict == VERDICT_DENIED || (verdict == VERDICT_REFUSED && call->request.probe))
        gate_note_setback(gate, call->era, HEALTH_REFUSED, reply->summary, 0);
    else if (verdict == VERDICT_AWAY || verdict == VERDICT_UNKNOWN ||
             (verdict == VERDICT_FAILED && call->request.simple) ||
             (verdict != VERDICT_OK && call->request.probe))
        gate_note_setback(gate, call->era, HEALTH_AWAY, reply->summary, 0);
    else
        gate_note_success(gate, call->era);
}

static void call_free(struct call *call)
{
    g_free(call->request.path);
    json_object_put(call->request.body);
    if (call->request.parts)
        g_array_unref(call->request.parts);
    if (call->summary)
        g_string_free(call->summary, TRUE);
    g_free(call);
}

static void finish(struct call *call, struct engine_reply *reply)
{
    note_health(call, reply);
    call->done(call->arg, reply);
    json_object_put(reply->body);
    call_free(call);
}

static enum verdict classify_error(struct call *call, long status, struct engine_reply *reply)
{
    GString *summary = call->summary = g_string_new(nullptr);
    enum verdict verdict;

    g_string_printf(summary, "HTTP %ld", status);
    verdict = call->engine->dialect->classify(status, reply->body, summary, &reply->detail);
    if (status == 401 || status == 403 || status == 407) {
        g_string_append(summary, status == 403 ? ": this client lacks a permission"
                                               : ": the credentials are missing or wrong");
        return VERDICT_DENIED;
    }
    if (status < 400 || status == 405 || (status == 404 && verdict != VERDICT_GONE)) {
        g_string_append(summary, ": check that url is the base of the REST API");
        return VERDICT_DENIED;
    }
    if (status == 400 && !reply->body &&
        g_regex_match_simple("^[^?]*%(2F|5C)", call->request.path, 0, 0))
        g_string_append(summary, ": the engine's web server takes no / or \\ in a name");
    /* A gateway also says 503 when the engine hangs up on a request that it has taken. */
    if (status == 503 && verdict != VERDICT_AWAY && call->request.only_once &&
        !call->request.simple)
        return VERDICT_UNKNOWN;
    if (status == 408 || status == 429 || status == 503)
        return VERDICT_AWAY;
    /* Without the engine's own error body, a proxy is speaking. */
    if (status > 500 || (status == 500 && !reply->body))
        return VERDICT_UNKNOWN;
    return verdict;
}

/* One variable that is nested too deep must not make the jobs beside it unreadable. */
static bool read_body(const struct call *call, const GString *text, json_object **body)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(GString) pruned = nullptr;

    if (text->len == 0 || json_parse(text->str, text->len, body, &error))
        return true;
    if (error->code != JSON_TOO_DEEP || !call->request.variables_level)
        return false;
    pruned = json_prune(text->str, call->request.variables_level);
    return json_parse(pruned->str, pruned->len, body, nullptr);
}

static void judge_answer(struct call *call, const struct http_reply *http,
                         struct engine_reply *reply)
{
    bool readable = read_body(call, http->body, &reply->body);

    if (http->status / 100 != 2) {
        reply->verdict = classify_error(call, http->status, reply);
        reply->summary = call->summary->str;
        reply->forbidden = http->status == 403;
    } else if (call->request.text) {
        engine_reply_set_body(reply, json_object_new_string(http->body->str));
    } else if (!readable) {
        reply->verdict = VERDICT_UNKNOWN;
        reply->summary = "the reply is not valid JSON";
    } else if (call->request.inspect) {
        call->request.inspect(call->engine, reply);
    }
}

static void on_reply(void *arg, const struct http_reply *http)
{
    static const enum verdict verdicts[] = {
        [HTTP_ANSWERED] = VERDICT_OK,       [HTTP_NOT_SENT] = VERDICT_AWAY,
        [HTTP_UNTRUSTED] = VERDICT_DENIED,  [HTTP_NO_REPLY] = VERDICT_UNKNOWN,
        [HTTP_TIMED_OUT] = VERDICT_UNKNOWN, [HTTP_TOO_LARGE] = VERDICT_TOO_LARGE,
    };
    struct call *call = arg;
    struct engine_reply reply = {.verdict = verdicts[http->result],
                                 .summary = http->reason,
                                 .timed_out = http->result == HTTP_TIMED_OUT};

    if (http->result == HTTP_NOT_SENT && call->era == call->engine->gate.era)
        call->engine->probed = false;
    if (http->result == HTTP_ANSWERED && http->status == 401) {
        if (auth_rejected(call->engine->auth, call->credentials, call->resent)) {
            call->resent = true;
            authorize(call);
            return;
        }
    } else if (http->result == HTTP_ANSWERED && http->status < 300) {
        auth_accepted(call->engine->auth);
    }
    if (http->result == HTTP_ANSWERED)
        judge_answer(call, http, &reply);
    finish(call, &reply);
}

static void on_authorized(void *arg, const struct credentials *credentials)
{
    struct call *call = arg;
    const struct engine_request *request = &call->request;
    g_autofree char *url = nullptr;

    if (credentials->problem) {
        finish(call, &(struct engine_reply){credentials->refused ? VERDICT_DENIED : VERDICT_AWAY,
                                            credentials->problem});
        return;
    }
    call->credentials = credentials->serial;
    url = g_strconcat(call->engine->base_url, request->path, nullptr);
    http_send(call->engine->http,
              &(struct http_request){
                  .method = or_else(request->method, "POST"),
                  .url = url,
                  .authorization = credentials->header,
                  .content_type = "application/json",
                  .body = request->body ? json_text(request->body) : nullptr,
                  .parts = request->parts,
                  .timeout = request->timeout ? request->timeout : call->engine->config->timeout,
                  .only_once = request->only_once,
              },
              on_reply, call);
}

static void authorize(struct call *call)
{
    auth_get(call->engine->auth, on_authorized, call);
}

void engine_send(struct engine *engine, const struct engine_request *request, engine_done *done,
                 void *arg)
{
    struct call *call = g_new(struct call, 1);

    *call = (struct call){engine, *request, done, arg, gate_note_request(&engine->gate)};
    authorize(call);
}

void engine_send_fetch(struct engine *engine, const char *path, json_object *body,
                       const struct fetch *fetch,
                       void (*inspect)(struct engine *, struct engine_reply *), engine_done *done,
                       void *arg)
{
    engine_send(engine,
                &(struct engine_request){
                    .path = g_strdup(path),
                    .body = body,
                    .timeout = fetch->wait ? fetch->wait + engine->config->poll_grace : 0,
                    .only_once = true,
                    .simple = true,
                    .inspect = inspect,
                    .variables_level = engine->dialect->variables_level},
                done, arg);
}

static void deliver_refusal(evutil_socket_t fd, short events, void *arg)
{
    struct call *call = arg;

    call->done(call->arg, &(struct engine_reply){VERDICT_REFUSED, call->summary->str});
    call_free(call);
}

void engine_refuse(struct engine *engine, const char *summary, engine_done *done, void *arg)
{
    struct call *call = g_new(struct call, 1);

    *call = (struct call){engine, .done = done, .arg = arg, .summary = g_string_new(summary)};
    event_base_once(loop_base(), -1, EV_TIMEOUT, deliver_refusal, call, nullptr);
}

char *engine_path(const char *prefix, const char *id, const char *suffix)
{
    GString *path = g_string_new(prefix);

    g_string_append_uri_escaped(path, id, nullptr, FALSE);
    return g_string_free(g_string_append(path, suffix), FALSE);
}

void engine_reply_set_body(struct engine_reply *reply, json_object *body)
{
    json_object_put(reply->body);
    reply->body = body;
}

void engine_reply_needs_array(struct engine_reply *reply, json_object *array)
{
    if (json_object_is_type(array, json_type_array)) {
        engine_reply_set_body(reply, json_object_get(array));
    } else {
        reply->verdict = VERDICT_UNKNOWN;
        reply->summary = "the reply is not the list that was asked for";
    }
}

GArray *engine_parts(const char *file_part, const struct resource *resource)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct http_part));
    struct http_part file = {file_part, resource->name, resource->content, resource->length};

    return g_array_append_val(parts, file);
}

void engine_parts_add(GArray *parts, const char *name, const char *value)
{
    struct http_part field = {name, nullptr, value, value ? strlen(value) : 0};

    if (value)
        g_array_append_val(parts, field);
}
