/* Commands go to the executor, which runs each key once; this turns its outcome into an answer. */
#include "common/child/child.h"
#include "common/handler/fault.h"
#include "common/http/trace.h"
#include "daemons/inbox/bodies.h"
#include "daemons/inbox/senders.h"

#define MOST_RUNNING 2000
#define MOST_RUNNING_BYTES (64 * MIB)

struct running {
    int64_t ticket;
    struct evhttp_request *request;
    const struct command_config *config;
    int64_t bytes;
    char *identity;  /* name, caller and key */
    struct job *job; /* while it waits its turn */
};

static GHashTable *running;
static int64_t running_bytes;

/* By identity. Repeats wait here, where they hold no connection of the pool. */
static GHashTable *lines;

/* The draft makes it a structured-field string, and most clients send it bare. */
static char *read_key(struct evhttp_request *request)
{
    const char *header = or_else(request_header(request, "Idempotency-Key"), "");
    g_autoptr(json_object) quoted = *header == '"' ? json_from(header) : nullptr;
    const char *key = *header == '"' ? or_else(json_object_get_string(quoted), "") : header;

    return id_is_valid(key) ? g_strdup(key) : nullptr;
}

static void join_line(struct running *command, const struct job *job)
{
    GQueue *line = g_hash_table_lookup(lines, command->identity);

    if (line) {
        command->job = message_copy(MESSAGE_JOB, job);
    } else {
        line = g_queue_new();
        g_hash_table_insert(lines, g_strdup(command->identity), line);
        channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_JOB, job);
    }
    g_queue_push_tail(line, command);
}

static void leave_line(struct running *command)
{
    GQueue *line = g_hash_table_lookup(lines, command->identity);
    struct running *next;

    g_queue_remove(line, command);
    next = g_queue_peek_head(line);
    if (!next) {
        g_hash_table_remove(lines, command->identity);
    } else if (next->job) {
        channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_JOB, next->job);
        g_clear_pointer(&next->job, g_free);
    }
}

static void hand_over(struct evhttp_request *request, const struct command_config *config,
                      struct job *job)
{
    static int64_t last_ticket;
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, job->idempotency_key, -1);
    struct running *command = g_new(struct running, 1);

    *command = (struct running){++last_ticket, request, config, (int64_t)strlen(job->variables)};
    running_bytes += command->bytes;
    g_hash_table_insert(running, &command->ticket, command);
    digest[12] = '\0'; /* logs carry this, and not the key */
    job->id = digest;
    job->ticket = command->ticket;
    command->identity = g_strjoin("\n", job->type, job->caller, job->idempotency_key, nullptr);
    join_line(command, job);
}

static void accept_command(struct evhttp_request *request, const struct command_config *config,
                           const char *caller)
{
    g_autofree char *key = read_key(request),
                    *trace = traceparent_continue(request_header(request, "traceparent"));
    g_autoptr(GError) error = nullptr;
    g_autoptr(json_object) body = nullptr;
    size_t length;
    const char *text = request_body(request, &length);
    struct job job = {.engine = "",
                      .instance_id = "",
                      .type = config->handler.name,
                      .caller = caller,
                      .idempotency_key = key,
                      .correlation_id = trace,
                      .variables = length ? text : "{}",
                      .retries = 1};
    enum body_verdict verdict =
        body_parse(&job.variables, length ? length : strlen("{}"), &body, &error);

    if (!key)
        respond_problem(request, 400, "send an Idempotency-Key header of 1 to 255 characters");
    else if (verdict != BODY_GOOD || !body_pick(&(struct envelope){request}, body,
                                                config->business_id, &job.business_id, &error))
        respond_problem(request, verdict == BODY_TOO_DEEP ? 422 : 400, error->message);
    else if (!json_object_is_type(body, json_type_object))
        respond_problem(request, 400, "the body must be a JSON object");
    else if (!child_peer(ROLE_EXECUTOR))
        respond_problem(request, 503, "the executor is starting");
    else if (g_hash_table_size(running) >= MOST_RUNNING || running_bytes > MOST_RUNNING_BYTES ||
             (config->wait && !waits_have_room()))
        respond_problem(request, 503, "too many callers are waiting");
    else
        hand_over(request, config, &job);
}

void commands_receive(struct evhttp_request *request, const char *name)
{
    const struct command_config *config = config_command(inbox.config, name);
    g_autofree char *caller = config ? sender_name(request, config->token) : nullptr;

    if (!config) {
        respond_problem(request, 404, "there is no such command");
    } else if (!caller) {
        request_add_header(request, "WWW-Authenticate", "Bearer");
        respond_problem(request, 401, "the bearer token is missing or wrong");
    } else {
        accept_command(request, config, caller);
    }
}

static int status_for(const struct outcome *outcome)
{
    const char *sqlstate = outcome->error_code;

    if (same(sqlstate, SQLSTATE_REJECT))
        return outcome->status >= 400 && outcome->status < 500 ? (int)outcome->status : 400;
    if (same(sqlstate, SQLSTATE_BAD_INPUT))
        return 400;
    if (same(sqlstate, SQLSTATE_ILLEGAL) || same(sqlstate, SQLSTATE_STALE))
        return 409;
    if (same(sqlstate, SQLSTATE_FOREIGN) || g_str_has_prefix(sqlstate, "22") ||
        g_str_has_prefix(sqlstate, "23"))
        return 422;
    return fault_class(sqlstate) == FAULT_CONFLICT ? 503 : 500;
}

static void answer(struct running *command, const struct outcome *outcome)
{
    json_object *more;

    if (outcome->kind == OUTCOME_RETURNED) {
        respond_problem(command->request, 503,
                        "it cannot be run now; send it again with the same key");
    } else if (outcome->kind == OUTCOME_FAILURE) {
        more = json_object_new_object();
        if (outcome->reference)
            json_set_integer(more, "reference", outcome->reference);
        respond_problem_with(command->request, outcome->error_code ? status_for(outcome) : 500,
                             outcome->message, more);
    } else if (outcome->wait) {
        waits_join(command->request, outcome->wait, command->config->wait_for);
    } else {
        respond_json(command->request, 200, or_else(outcome->variables, "{}"));
    }
    running_bytes -= command->bytes;
    leave_line(command);
    g_free(command->identity);
    g_free(command->job);
    g_free(command);
}

void commands_take_outcome(const struct outcome *outcome)
{
    struct running *command = g_hash_table_lookup(running, &outcome->ticket);

    if (command) {
        g_hash_table_remove(running, &outcome->ticket);
        answer(command, outcome);
    }
}

/* They may have committed; the same key finds out. */
void commands_executor_left(void)
{
    g_autoptr(GList) all = g_hash_table_get_values(running);

    for (const GList *link = all; link; link = link->next)
        commands_take_outcome(
            &(struct outcome){((struct running *)link->data)->ticket, OUTCOME_RETURNED});
}

void commands_init(void)
{
    running = g_hash_table_new(g_int64_hash, g_int64_equal);
    lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
}
