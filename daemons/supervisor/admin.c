#include "daemons/supervisor/admin.h"

#include "common/http/listener.h"
#include "daemons/supervisor/crew.h"
#include "daemons/supervisor/exposition.h"
#include "daemons/supervisor/status.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <fcntl.h>
#include <sys/socket.h>

#define LARGEST_HEADERS 16384
#define MOST_UNPARSED_BYTES 65536
#define IDLE_SECONDS 10

static struct evhttp *server;
static struct evhttp_bound_socket *bound;

static void respond(struct evhttp_request *request, bool good, const char *type, const char *body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, good ? HTTP_OK : HTTP_SERVUNAVAIL, nullptr, nullptr);
}

static void on_health(struct evhttp_request *request, void *arg)
{
    respond(request, crew_healthy(), "application/json",
            crew_healthy() ? "{\"healthy\":true}" : "{\"healthy\":false}");
}

static void answer_readiness(void *request, json_object *status)
{
    respond(request, json_flag(status, "ready"), "application/json", json_text(status));
}

static void on_readiness(struct evhttp_request *request, void *arg)
{
    status_request(answer_readiness, request);
}

static void answer_metrics(void *request, json_object *status)
{
    g_autofree char *text = exposition_render(status);

    respond(request, true, "text/plain; version=0.0.4; charset=utf-8", text);
}

static void on_metrics(struct evhttp_request *request, void *arg)
{
    status_request(answer_metrics, request);
}

/* libevent limits neither the line that begins a chunk, nor what arrives while it writes. */
static void limit_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *stream)
{
    if (evbuffer_get_length(input) > MOST_UNPARSED_BYTES)
        shutdown(bufferevent_getfd(stream), SHUT_RDWR);
}

static struct bufferevent *new_stream(struct event_base *base, void *arg)
{
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    evbuffer_add_cb(bufferevent_get_input(stream), limit_input, stream);
    return stream;
}

void admin_follow_crew(void)
{
    int fd;

    if (bound) {
        listener_forget_rest(evhttp_bound_socket_get_listener(bound));
        evhttp_del_accept_socket(server, g_steal_pointer(&bound));
    }
    /* evhttp closes what it is given. */
    fd = fcntl(crew.ports->fds[PORT_ADMIN], F_DUPFD_CLOEXEC, 0);
    if (fd >= 0)
        bound = evhttp_accept_socket_with_handle(server, fd);
    if (bound)
        listener_rest_on_error(evhttp_bound_socket_get_listener(bound));
}

void admin_init(void)
{
    server = evhttp_new(loop_base());
    evhttp_set_bevcb(server, new_stream, nullptr);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server, LARGEST_HEADERS);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, IDLE_SECONDS);
    evhttp_set_cb(server, "/healthz", on_health, nullptr);
    evhttp_set_cb(server, "/readyz", on_readiness, nullptr);
    evhttp_set_cb(server, "/metrics", on_metrics, nullptr);
    admin_follow_crew();
}
