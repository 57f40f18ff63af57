#include "daemons/inbox/server.h"

#include "common/base/log.h"
#include "common/base/loop.h"
#include "common/child/metrics.h"
#include "common/http/listener.h"
#include "daemons/inbox/connections.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <sys/queue.h>
#include <sysexits.h>

#define LARGEST_HEADERS 32768
#define IDLE_SECONDS 75 /* longer than load balancers keep an idle connection */
#define EVERY_METHOD 0x1ff

static struct evhttp *server;
static struct evhttp_bound_socket *listener;
static request_handler *handle;
static bool accepting;

/* Else libevent would take the body for the next request, and a proxy in front would not. */
static bool is_read_as_announced(struct evhttp_request *request)
{
    bool takes_body = !(evhttp_request_get_command(request) & (EVHTTP_REQ_HEAD | EVHTTP_REQ_TRACE));
    const struct evkeyval *header;
    int lengths = 0;

    TAILQ_FOREACH (header, evhttp_request_get_input_headers(request), next) {
        bool is_length = g_ascii_strcasecmp(header->key, "Content-Length") == 0;
        bool is_coding = g_ascii_strcasecmp(header->key, "Transfer-Encoding") == 0;

        if (strpbrk(header->key, " \t") ||
            (is_coding && (!takes_body || g_ascii_strcasecmp(header->value, "chunked") != 0)) ||
            (is_length && !takes_body && !same(header->value, "0")))
            return false;
        lengths += is_length || is_coding;
    }
    return lengths <= 1;
}

static void on_request(struct evhttp_request *request, void *arg)
{
    connection_note_request(request);
    evbuffer_add(evhttp_request_get_input_buffer(request), "", 1);
    if (is_read_as_announced(request)) {
        handle(request);
        return;
    }
    request_add_header(request, "Connection", "close");
    respond_problem(request, 400,
                    "a body needs one Content-Length or Transfer-Encoding: chunked, "
                    "HEAD takes none, and a header's name has no space");
}

void server_start(int fd, const struct inbox_config *config, request_handler *handler)
{
    if (config->cert_file)
        connections_use_tls(config);
    handle = handler;
    server = evhttp_new(loop_base());
    evhttp_set_bevcb(server, connection_new, (void *)config);
    evhttp_set_gencb(server, on_request, nullptr);
    evhttp_set_allowed_methods(server, EVERY_METHOD);
    evhttp_set_default_content_type(server, nullptr);
    evhttp_set_max_headers_size(server, LARGEST_HEADERS);
    evhttp_set_max_body_size(server, config->max_body);
    evhttp_set_timeout(server, IDLE_SECONDS);
    listener = evhttp_accept_socket_with_handle(server, fd);
    if (!listener)
        log_fatal(EX_OSERR, "cannot use the listening socket");
    listener_rest_on_error(evhttp_bound_socket_get_listener(listener));
    server_accept(false);
}

void server_accept(bool on)
{
    if (!listener)
        return;
    listener_forget_rest(evhttp_bound_socket_get_listener(listener));
    (on ? evconnlistener_enable
        : evconnlistener_disable)(evhttp_bound_socket_get_listener(listener));
    accepting = on;
}

bool server_is_idle(void)
{
    return connections_idle();
}

const char *request_header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

void request_add_header(struct evhttp_request *request, const char *name, const char *value)
{
    if (value)
        evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

const char *request_body(struct evhttp_request *request, size_t *length)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request);

    *length = evbuffer_get_length(body) - 1;
    return (const char *)evbuffer_pullup(body, -1);
}

void request_shed(struct evhttp_request *request)
{
    struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    g_autofree char *connection = g_strdup(request_header(request, "Connection"));

    evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_clear_headers(headers);
    if (connection)
        evhttp_add_header(headers, "Connection", connection);
}

static void begin_answer(struct evhttp_request *request, int status, const char *type)
{
    static const char *const routes[] = {"events", "commands", "waits"};
    const char *route = "other";

    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_has_prefix(evhttp_request_get_uri(request) + 1, routes[i]))
            route = routes[i];
    }
    metrics_count(METRIC_INBOX_REQUESTS, route, NUMBER(status), 1);
    request_add_header(request, "Content-Type", type);
    request_add_header(request, "Cache-Control", "no-store");
    request_add_header(request, "Retry-After", status == HTTP_SERVUNAVAIL ? "1" : nullptr);
    request_add_header(request, "Connection", accepting ? nullptr : "close");
}

static void respond(struct evhttp_request *request, int status, const char *type, const char *body)
{
    begin_answer(request, status, body ? type : nullptr);
    if (body && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    connection_note_answer(request);
    connections_writing = true;
    evhttp_send_reply(request, status, status_title(status), nullptr);
    connections_writing = false;
}

void respond_json(struct evhttp_request *request, int status, const char *body)
{
    respond(request, status, "application/json", body);
}

void respond_problem_with(struct evhttp_request *request, int status, const char *detail,
                          json_object *more)
{
    g_autoptr(json_object) problem = problem_new(status, detail, more);

    respond(request, status, "application/problem+json", json_text(problem));
}

void respond_problem(struct evhttp_request *request, int status, const char *detail)
{
    respond_problem_with(request, status, detail, nullptr);
}

void stream_begin(struct evhttp_request *request)
{
    /* To HTTP/1.0 with keep-alive, libevent would announce a length of 0. */
    if (g_ascii_strcasecmp(or_else(request_header(request, "Connection"), ""), "close") != 0)
        evhttp_remove_header(evhttp_request_get_input_headers(request), "Connection");
    begin_answer(request, HTTP_OK, "text/event-stream");
    request_add_header(request, "X-Accel-Buffering", "no");
    connections_writing = true;
    if (evhttp_request_get_connection(request))
        evhttp_send_reply_start(request, HTTP_OK, status_title(HTTP_OK));
    connections_writing = false;
}

void stream_send(struct evhttp_request *request, const char *name, const char *data)
{
    struct evbuffer *chunk = evbuffer_new();

    if (name)
        evbuffer_add_printf(chunk, "event: %s\ndata: %s\n\n", name, data);
    else
        evbuffer_add_printf(chunk, ":\n\n");
    connections_writing = true;
    evhttp_send_reply_chunk(request, chunk);
    connections_writing = false;
    evbuffer_free(chunk);
}

void stream_end(struct evhttp_request *request)
{
    connection_note_answer(request);
    connections_writing = true;
    evhttp_send_reply_end(request);
    connections_writing = false;
}
