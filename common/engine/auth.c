#include "common/engine/auth.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/base/loop.h"

#define NEVER INT64_MAX
#define ASSUMED_LIFETIME (5 * MINUTE)
#define LONGEST_LIFETIME (30 * DAY)

/* Camunda 7 locks an account after ten wrong passwords, and three daemons try. */
#define MOST_PASSWORD_TRIES 3

struct waiter {
    auth_done *done;
    void *arg;
};

struct auth {
    const struct engine_config *config;
    struct http_client *http;
    char *form; /* the token request's body */

    char *header;
    unsigned serial;
    int64_t renew_at, expires_at;
    bool asking;

    /* Until then, nothing is tried, for this reason. */
    int64_t quiet_until;
    char *problem;
    bool refused;
    int64_t outages, refusals;

    GArray *waiters;
    struct timer answer;
};

static bool usable(const struct auth *auth)
{
    return loop_now() < auth->expires_at &&
           (auth->config->auth == AUTH_OAUTH || loop_now() >= auth->quiet_until);
}

static void answer_waiters(void *arg)
{
    struct auth *auth = arg;
    g_autoptr(GArray) waiters = auth->waiters;
    g_autofree char *problem = g_strdup(or_else(auth->problem, "the new token has expired"));
    struct credentials credentials = {auth->header, auth->serial, usable(auth) ? nullptr : problem,
                                      auth->refused};

    auth->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    for (unsigned i = 0; i < waiters->len; i++) {
        const struct waiter *waiter = &g_array_index(waiters, struct waiter, i);

        waiter->done(waiter->arg, &credentials);
    }
}

static void go_quiet(struct auth *auth, bool refused, const char *problem)
{
    bool password = auth->config->auth == AUTH_BASIC;
    int64_t delay;

    if (loop_now() < auth->quiet_until)
        return;
    if (!refused)
        delay = backoff_delay(SECOND / 2, 8 * SECOND, ++auth->outages);
    else if (password)
        delay = backoff_delay(5 * SECOND, HOUR, 2 * ++auth->refusals - 1);
    else
        delay = backoff_delay(2 * SECOND, 5 * MINUTE, ++auth->refusals);
    auth->quiet_until = loop_now() + delay;
    auth->refused = refused;
    replace_text(&auth->problem, problem);
    if (password && auth->refusals >= MOST_PASSWORD_TRIES) {
        auth->quiet_until = NEVER;
        replace_text(&auth->problem, "the password is not tried again before a reload");
    }
}

static bool is_token(const char *text)
{
    return text && g_regex_match_simple("\\A[!-~]+\\z", text, 0, 0);
}

static void keep_token(struct auth *auth, const char *token, json_object *expires_in)
{
    /* Some services send the number as a string, which json-c converts. */
    int64_t seconds = CLAMP(json_object_get_int64(expires_in), 0, LONGEST_LIFETIME / SECOND);
    int64_t lifetime = seconds ? seconds * SECOND : ASSUMED_LIFETIME;

    g_free(auth->header);
    auth->header = g_strconcat("Bearer ", token, nullptr);
    auth->serial++;
    auth->renew_at = loop_now() + lifetime * 2 / 3;
    auth->expires_at = loop_now() + lifetime * 19 / 20;
    auth->outages = 0;
    g_clear_pointer(&auth->problem, g_free);
}

/* The body is never quoted: some services repeat the request in it. */
static void note_no_token(struct auth *auth, const struct http_reply *reply)
{
    bool answered = reply->result == HTTP_ANSWERED;
    bool refused = answered ? reply->status >= 300 && reply->status < 500 && reply->status != 408 &&
                                  reply->status != 429
                            : reply->result == HTTP_UNTRUSTED;
    g_autofree char *problem =
        answered ? g_strdup_printf("the token service gave no token (HTTP %ld)%s", reply->status,
                                   refused ? ": check token_url, client_id and client_secret" : "")
                 : g_strdup_printf("the token service: %s", reply->reason);

    go_quiet(auth, refused, problem);
    log_event(LOG_WARNING, "token_failed", "engine", auth->config->name, "reason", problem);
}

static void on_token(void *arg, const struct http_reply *reply)
{
    struct auth *auth = arg;
    g_autoptr(json_object) body = json_from(reply->body->str);
    const char *token = json_string(body, "access_token");

    auth->asking = false;
    if (reply->result == HTTP_ANSWERED && reply->status == 200 && is_token(token))
        keep_token(auth, token, json_member(body, "expires_in"));
    else
        note_no_token(auth, reply);
    answer_waiters(auth);
}

static void renew_if_due(struct auth *auth)
{
    if (auth->asking || loop_now() < MAX(auth->renew_at, auth->quiet_until))
        return;
    auth->asking = true;
    http_send(auth->http,
              &(struct http_request){.method = "POST",
                                     .url = auth->config->token_url,
                                     .content_type = "application/x-www-form-urlencoded",
                                     .body = auth->form,
                                     .timeout = auth->config->timeout},
              on_token, auth);
}

void auth_get(struct auth *auth, auth_done *done, void *arg)
{
    struct waiter waiter = {done, arg};

    renew_if_due(auth);
    if (usable(auth)) {
        done(arg, &(struct credentials){auth->header, auth->serial});
        return;
    }
    g_array_append_val(auth->waiters, waiter);
    if (!auth->asking)
        timer_soon(&auth->answer);
}

bool auth_rejected(struct auth *auth, unsigned serial, bool was_resent)
{
    bool renewable = auth->config->auth == AUTH_OAUTH;

    if (renewable && serial == auth->serial)
        auth->renew_at = auth->expires_at = 0;
    if (renewable && !was_resent)
        return true;
    if (serial == auth->serial)
        go_quiet(auth, true,
                 renewable ? "HTTP 401 for a new token: check audience and scope"
                           : "HTTP 401: the credentials are missing or wrong");
    return false;
}

void auth_accepted(struct auth *auth)
{
    /* A long poll that began before the refusal says nothing about the credentials now. */
    if (loop_now() >= auth->quiet_until)
        auth->refusals = 0;
}

static void append_field(GString *form, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(form, "&%s=", name);
    g_string_append_uri_escaped(form, value, nullptr, FALSE);
}

static char *token_form(const struct engine_config *config)
{
    GString *form = g_string_new("grant_type=client_credentials");

    append_field(form, "client_id", config->client_id);
    append_field(form, "client_secret", config->client_secret);
    append_field(form, "audience", config->audience);
    append_field(form, "scope", config->scope);
    return g_string_free(form, FALSE);
}

static char *basic_header(const struct engine_config *config)
{
    g_autofree char *pair = g_strconcat(config->user, ":", config->password, nullptr);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

    return g_strconcat("Basic ", encoded, nullptr);
}

struct auth *auth_new(const struct engine_config *config, struct http_client *http)
{
    struct auth *auth = g_new0(struct auth, 1);

    auth->config = config;
    auth->http = http;
    auth->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    timer_init(&auth->answer, answer_waiters, auth);
    if (config->auth == AUTH_OAUTH)
        auth->form = token_form(config);
    else
        auth->renew_at = auth->expires_at = NEVER;
    if (config->auth == AUTH_BASIC)
        auth->header = basic_header(config);
    if (config->auth == AUTH_BEARER)
        auth->header = g_strconcat("Bearer ", config->token, nullptr);
    return auth;
}
