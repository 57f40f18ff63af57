/* Callers who wait. They hold nothing but their connection: one query looks for all the answers. */
#include "common/base/text.h"
#include "common/child/child.h"
#include "daemons/inbox/connections.h"
#include "daemons/inbox/inbox.h"

#define LOOK_INTERVAL 15
#define KEEP_ALIVE (15 * SECOND)
#define DEFAULT_WAIT (20 * SECOND)

/* The reconciler goes on a little longer, for a caller who comes straight back. */
#define WANTED_LONGER (5 * SECOND)

struct waiter {
    struct evhttp_request *request;
    char *token;
    int64_t until;
    bool streams, streaming;
    bool asked; /* it is part of the look that is under way */
    bool answered;
    char *facts; /* NULL until the database has been asked; as text, which is far smaller */
    struct timer timer;
};

static GHashTable *by_token; /* to a GPtrArray of waiters */
static GPtrArray *newcomers;
static int64_t count;
static struct pg_session *session;
static struct timer rest;
static char *seen;

static char *fill_location(json_object *facts)
{
    static const char *const names[] = {"taskId", "instanceId", "element"};
    const struct command_config *config =
        config_command(inbox.config, json_string(facts, "command"));
    GString *location = config && config->location ? g_string_new(config->location) : nullptr;

    for (size_t i = 0; location && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *slot = g_strconcat("{", names[i], "}", nullptr);
        g_autofree char *value =
            g_uri_escape_string(or_else(json_string(facts, names[i]), ""), nullptr, FALSE);

        g_string_replace(location, slot, value, 0);
    }
    return location ? g_string_free(location, FALSE) : nullptr;
}

static json_object *write_answer(const struct waiter *waiter, bool as_pending)
{
    static const char *const shown[] = {"result", "taskId", "element", "instanceId"};
    g_autoptr(json_object) facts = json_from(waiter->facts);
    const char *state = as_pending || !facts ? "pending" : json_string(facts, "state");
    json_object *answer = json_object_new_object();
    g_autofree char *location = nullptr;

    json_set_string(answer, "state", state);
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
        if (json_member(facts, shown[i]))
            json_object_object_add(answer, shown[i], json_object_get(json_member(facts, shown[i])));
    }
    if (same(state, "pending"))
        location = g_strconcat("/waits/", waiter->token, nullptr);
    else if (same(state, "user_task"))
        location = fill_location(facts);
    json_set_string(answer, "location", location);
    return answer;
}

static void send_event(struct waiter *waiter, bool as_pending)
{
    g_autoptr(json_object) answer = write_answer(waiter, as_pending);

    if (!waiter->streaming)
        stream_begin(waiter->request);
    waiter->streaming = true;
    stream_send(waiter->request, json_string(answer, "state"), json_text(answer));
}

static void send_document(const struct waiter *waiter)
{
    g_autoptr(json_object) answer = write_answer(waiter, false);
    const char *state = json_string(answer, "state");

    request_add_header(waiter->request, "Location", json_string(answer, "location"));
    if (same(state, "incident"))
        respond_problem_with(waiter->request, 409, "the process has an incident",
                             json_object_get(answer));
    else if (same(state, "undelivered"))
        respond_problem_with(waiter->request, 409,
                             "the command is committed, but it has not reached a process",
                             json_object_get(answer));
    else if (same(state, "pending"))
        respond_json(waiter->request, 202, json_text(answer));
    else
        respond_json(waiter->request, same(state, "user_task") ? 201 : 200, json_text(answer));
}

static void waiter_free(struct waiter *waiter)
{
    GPtrArray *same_wait = g_hash_table_lookup(by_token, waiter->token);

    g_ptr_array_remove_fast(same_wait, waiter);
    if (same_wait->len == 0)
        g_hash_table_remove(by_token, waiter->token);
    if (!waiter->facts)
        g_ptr_array_remove_fast(newcomers, waiter);
    timer_stop(&waiter->timer);
    g_free(waiter->facts);
    g_free(waiter->token);
    g_free(waiter);
    count--;
}

/* With what is known by now. */
static void release(struct waiter *waiter)
{
    if (waiter->streams && (!waiter->streaming || waiter->answered))
        send_event(waiter, false);
    if (waiter->streams)
        stream_end(waiter->request);
    else
        send_document(waiter);
    waiter_free(waiter);
}

static void on_timer(void *arg)
{
    struct waiter *waiter = arg;

    if (loop_now() >= waiter->until || request_is_abandoned(waiter->request)) {
        release(waiter);
        return;
    }
    if (waiter->streaming)
        stream_send(waiter->request, nullptr, nullptr);
    timer_start(&waiter->timer, MIN(waiter->until - loop_now(), KEEP_ALIVE));
}

static void learn(struct waiter *waiter, json_object *facts)
{
    if (!waiter->facts)
        g_ptr_array_remove_fast(newcomers, waiter);
    replace_text(&waiter->facts, json_text(facts));
    waiter->answered = !same(json_string(facts, "state"), "pending");
    /* A stream always begins with the address at which the wait can be joined again. */
    if (waiter->streams && !waiter->streaming)
        send_event(waiter, true);
    if (waiter->answered || loop_now() >= waiter->until || request_is_abandoned(waiter->request))
        release(waiter);
    else
        timer_start(&waiter->timer, MIN(waiter->until - loop_now(), KEEP_ALIVE));
}

static void take_rows(const PGresult *rows)
{
    int last = PQntuples(rows) - 1;

    for (int row = 0; row < last; row++) {
        g_autoptr(json_object) facts = json_from(pg_value(rows, row, 0));
        GPtrArray *same_wait =
            g_hash_table_lookup(by_token, or_else(json_string(facts, "token"), ""));

        /* Backwards, since a waiter that is answered leaves the array. */
        for (unsigned i = same_wait ? same_wait->len : 0; i > 0; i--) {
            struct waiter *waiter = same_wait->pdata[i - 1];

            if (waiter->asked)
                learn(waiter, facts);
        }
    }
    replace_text(&seen, pg_value(rows, last, 0));
    for (unsigned i = newcomers->len; i > 0; i--) {
        struct waiter *waiter = newcomers->pdata[i - 1];

        if (waiter->asked) {
            respond_problem(waiter->request, 404, "there is no such wait");
            waiter_free(waiter);
        }
    }
}

static void on_looked(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_COMMITTED)
        take_rows(reply->result);
    timer_start(&rest, LOOK_INTERVAL);
    pg_pool_give(inbox.pool, g_steal_pointer(&session));
}

void waits_pump(void)
{
    static struct pg_statement statement = {"select lockstep.follow_waits($1, $2)"};
    g_autoptr(json_object) joined = nullptr;
    struct waiter *waiter;

    if (count == 0 && !session)
        g_clear_pointer(&seen, g_free);
    if (count == 0 || session || timer_running(&rest) || pg_pool_idle(inbox.pool) == 0)
        return;
    joined = json_object_new_object();
    ARRAY_EACH (waiter, newcomers) {
        waiter->asked = true;
        json_set_integer(joined, waiter->token,
                         MAX(json_integer(joined, waiter->token),
                             MAX(waiter->until - loop_now(), 0) + WANTED_LONGER));
    }
    session = pg_pool_take(inbox.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 2, (const char *[]){json_text(joined), seen});
    pg_commit(session, PG_DEADLINE, on_looked, nullptr);
}

/* RFC 7240's "Prefer: wait=N", in seconds. */
static int64_t preferred_wait(struct evhttp_request *request, int64_t otherwise)
{
    g_auto(GStrv) parts = g_strsplit_set(or_else(request_header(request, "Prefer"), ""), ",;", 20);

    for (char **part = parts; *part; part++) {
        const char *value = *part + strlen("wait");

        if (g_ascii_strncasecmp(g_strstrip(*part), "wait", strlen("wait")) != 0)
            continue;
        value += strspn(value, " =\"");
        if (g_ascii_isdigit(*value))
            return MIN(g_ascii_strtoll(value, nullptr, 10), DAY / SECOND) * SECOND;
    }
    return otherwise;
}

void waits_join(struct evhttp_request *request, const char *token, int64_t wait_for)
{
    struct waiter *waiter = g_new0(struct waiter, 1);
    int64_t longest = child_draining() ? 0 : inbox.config->inbox.max_wait, span;

    waiter->request = request;
    waiter->token = g_ascii_strdown(token, -1);
    waiter->streams = strstr(or_else(request_header(request, "Accept"), ""), "text/event-stream");
    span = MIN(preferred_wait(request, waiter->streams ? longest : wait_for), longest);
    waiter->until = loop_now() + span;
    if (!g_hash_table_contains(by_token, waiter->token))
        g_hash_table_insert(by_token, g_strdup(waiter->token), g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(by_token, waiter->token), waiter);
    g_ptr_array_add(newcomers, waiter);
    count++;
    timer_init(&waiter->timer, on_timer, waiter);
    request_shed(request);
    request_watch(request, &waiter->timer);
    /* Even a caller who will not wait is given the time for one look. */
    timer_start(&waiter->timer, CLAMP(span, SECOND, KEEP_ALIVE));
    inbox_soon(nullptr);
}

void waits_receive(struct evhttp_request *request, const char *token)
{
    if (!g_uuid_string_is_valid(token))
        respond_problem(request, 404, "there is no such wait");
    else if (pg_pool_down(inbox.pool))
        respond_problem(request, 503, "the database is away");
    else if (!waits_have_room())
        respond_problem(request, 503, "too many callers are waiting");
    else
        waits_join(request, token, DEFAULT_WAIT);
}

bool waits_have_room(void)
{
    return count < inbox.config->inbox.max_waiters;
}

int64_t waits_count(void)
{
    return count;
}

void waits_release_all(void)
{
    g_autoptr(GList) waits = g_hash_table_get_values(by_token);

    for (const GList *link = waits; link; link = link->next) {
        const GPtrArray *same_wait = link->data;

        for (unsigned i = same_wait->len; i > 0; i--)
            release(same_wait->pdata[i - 1]);
    }
}

void waits_init(void)
{
    by_token =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    newcomers = g_ptr_array_new();
    timer_init(&rest, inbox_soon, nullptr);
}
