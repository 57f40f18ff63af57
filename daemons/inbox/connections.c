#include "daemons/inbox/connections.h"

#include "common/base/log.h"
#include "common/base/loop.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

/* Of requests that are still arriving, on all connections together. */
#define MOST_ARRIVING_BYTES (128 * MIB)

/* Closing with bytes unread sends a reset, which can destroy the answer on its way. */
#define LINGER (2 * SECOND)

/* What may lie unparsed beside a body: headers, or the start of the next request. */
#define SLACK (MIB / 16)

struct connection {
    const struct inbox_config *config;
    struct bufferevent *stream;
    struct evhttp_connection *http; /* NULL until libevent has set it up */
    struct evbuffer_cb_entry *on_input, *on_output;
    struct timer timer;
    int64_t opened_at;
    int64_t arriving;
    bool handling;
    struct timer *alarm; /* see request_watch */
    struct event readable;
    bool abandoned;
    int refusal; /* the status with which it is being closed */
    const char *why;
};

bool connections_writing;

static GHashTable *connections; /* by stream */
static SSL_CTX *tls;
static int64_t arriving_bytes;

static void set_arriving(struct connection *connection, int64_t bytes)
{
    arriving_bytes += bytes - connection->arriving;
    connection->arriving = bytes;
}

static void discard(evutil_socket_t fd, short events, void *arg)
{
    static char bytes[65536];
    int64_t *until = arg;

    if (events & EV_READ && loop_now() < *until && read(fd, bytes, sizeof bytes) > 0) {
        event_base_once(loop_base(), fd, EV_READ, discard, until,
                        &(struct timeval){LINGER / SECOND, 0});
        return;
    }
    close(fd);
    g_free(until);
}

static void on_refusal_sent(struct bufferevent *stream, void *arg)
{
    struct connection *connection = arg;
    int fd = fcntl(bufferevent_getfd(stream), F_DUPFD_CLOEXEC, 0);
    int64_t until = loop_now() + LINGER;

    evhttp_connection_free(connection->http);
    if (fd < 0)
        return;
    shutdown(fd, SHUT_WR);
    event_base_once(loop_base(), fd, EV_READ, discard, g_memdup2(&until, sizeof until),
                    &(struct timeval){LINGER / SECOND, 0});
}

static void on_refusal_event(struct bufferevent *stream, short events, void *arg)
{
    struct connection *connection = arg;

    if (!(events & BEV_EVENT_CONNECTED))
        evhttp_connection_free(connection->http);
}

static void send_refusal(struct connection *connection)
{
    g_autoptr(json_object) problem = problem_new(connection->refusal, connection->why, nullptr);
    struct evbuffer *output = bufferevent_get_output(connection->stream);

    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, evbuffer_get_length(output));
    bufferevent_setcb(connection->stream, nullptr, on_refusal_sent, on_refusal_event, connection);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nContent-Type: application/problem+json\r\n%s"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        connection->refusal, status_title(connection->refusal),
                        connection->refusal == 503 ? "Retry-After: 1\r\n" : "",
                        strlen(json_text(problem)), json_text(problem));
    bufferevent_disable(connection->stream, EV_READ);
    bufferevent_enable(connection->stream, EV_WRITE);
    connection->why = nullptr;
    timer_start(&connection->timer, LINGER);
}

/* Not at once: libevent is in the middle of something. */
static void refuse(struct connection *connection, int status, const char *why)
{
    if (connection->refusal)
        return;
    connection->refusal = status;
    connection->why = why;
    timer_soon(&connection->timer);
}

static void stop_watching(struct connection *connection)
{
    if (g_steal_pointer(&connection->alarm))
        event_del(&connection->readable);
}

static void on_abandoned(evutil_socket_t fd, short events, void *arg)
{
    struct connection *connection = arg;

    connection->abandoned = true;
    if (connection->alarm)
        timer_soon(connection->alarm);
    stop_watching(connection);
}

static void on_closed(struct evhttp_connection *http, void *arg)
{
    struct connection *connection = arg;

    on_abandoned(-1, 0, connection);
    g_hash_table_remove(connections, connection->stream);
    evbuffer_remove_cb_entry(bufferevent_get_input(connection->stream), connection->on_input);
    evbuffer_remove_cb_entry(bufferevent_get_output(connection->stream), connection->on_output);
    set_arriving(connection, 0);
    timer_stop(&connection->timer);
    g_free(connection);
}

/* libevent 2.1 announces no new connection, but it is the argument of the stream's callbacks. */
static void adopt(struct connection *connection)
{
    void *http;

    bufferevent_getcb(connection->stream, nullptr, nullptr, nullptr, &http);
    connection->http = http;
    evhttp_connection_set_closecb(http, on_closed, connection);
    timer_start(&connection->timer, connection->config->request_timeout);
    if (g_hash_table_size(connections) > connection->config->max_connections)
        refuse(connection, 503, "there are too many connections");
}

static void on_timer(void *arg)
{
    struct connection *connection = arg;

    if (!connection->http)
        adopt(connection);
    else if (!connection->refusal)
        refuse(connection, 408, "the request took too long to arrive");
    else if (connection->why)
        send_refusal(connection);
    else
        evhttp_connection_free(connection->http);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *arg)
{
    struct connection *connection = arg;

    if (change->n_added == 0 || connection->handling)
        return;
    if (!timer_running(&connection->timer))
        timer_start(&connection->timer, connection->config->request_timeout);
    set_arriving(connection, connection->arriving + (int64_t)change->n_added);
    if ((int64_t)evbuffer_get_length(input) > connection->config->max_body + SLACK)
        refuse(connection, 413, "the body is larger than max_body");
    /* Small requests still get through. */
    if (arriving_bytes > MOST_ARRIVING_BYTES && connection->arriving > SLACK)
        refuse(connection, 503, "too much is arriving at once");
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *arg)
{
    char start[sizeof "HTTP/1.1 413"] = "";
    struct evbuffer_ptr added;

    if (change->n_added == 0 || connections_writing)
        return;
    evbuffer_ptr_set(output, &added, change->orig_size, EVBUFFER_PTR_SET);
    evbuffer_unfreeze(output, 1);
    evbuffer_copyout_from(output, &added, start, sizeof start - 1);
    if (g_str_has_suffix(start, " 413"))
        refuse(arg, 413, "the body is larger than max_body");
    else if (!g_str_has_suffix(start, " 100"))
        refuse(arg, 400, "the request is malformed, or its headers are larger than 32 KiB");
}

struct bufferevent *connection_new(struct event_base *base, void *config)
{
    struct connection *connection = g_new0(struct connection, 1);

    if (!connections)
        connections = g_hash_table_new(nullptr, nullptr);
    connection->config = config;
    connection->opened_at = loop_now();
    connection->stream =
        tls ? bufferevent_openssl_socket_new(base, -1, SSL_new(tls), BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    connection->on_input =
        evbuffer_add_cb(bufferevent_get_input(connection->stream), on_input, connection);
    connection->on_output =
        evbuffer_add_cb(bufferevent_get_output(connection->stream), on_output, connection);
    timer_init(&connection->timer, on_timer, connection);
    timer_soon(&connection->timer);
    g_hash_table_insert(connections, connection->stream, connection);
    return connection->stream;
}

void connections_use_tls(const struct inbox_config *config)
{
    tls = SSL_CTX_new(TLS_server_method());
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
        SSL_CTX_use_certificate_chain_file(tls, config->cert_file) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls, or_else(config->key_file, config->cert_file),
                                    SSL_FILETYPE_PEM) != 1)
        log_fatal(EX_CONFIG, "cannot use the inbox's cert_file and key_file: %s",
                  or_else(ERR_reason_error_string(ERR_get_error()), "unknown reason"));
    /* OpenSSL files a key of another algorithm beside the certificate, without a word. */
    if (SSL_CTX_check_private_key(tls) != 1)
        log_fatal(EX_CONFIG, "the inbox's key_file is not the key of its cert_file");
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
}

static struct connection *connection_of(struct evhttp_request *request)
{
    struct evhttp_connection *http = evhttp_request_get_connection(request);

    return http ? g_hash_table_lookup(connections, evhttp_connection_get_bufferevent(http))
                : nullptr;
}

void connection_note_request(struct evhttp_request *request)
{
    struct connection *connection = connection_of(request);

    /* A refusal that has not gone out yet is withdrawn: the handler owns the request now. */
    connection->refusal = 0;
    connection->handling = true;
    /* A client that sends faster than it is answered would pile its requests up here. */
    if (evbuffer_get_length(bufferevent_get_input(connection->stream)) > SLACK)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    set_arriving(connection, 0);
    timer_stop(&connection->timer);
}

void connection_note_answer(struct evhttp_request *request)
{
    struct connection *connection = connection_of(request);

    if (!connection)
        return;
    connection->opened_at = 0; /* it is no longer new */
    connection->handling = connection->abandoned = false;
    stop_watching(connection);
}

/* libevent does not read while a request is handled, so it would not notice. */
void request_watch(struct evhttp_request *request, struct timer *alarm)
{
    struct connection *connection = connection_of(request);

    if (!connection)
        return;
    connection->alarm = alarm;
    event_assign(&connection->readable, loop_base(), bufferevent_getfd(connection->stream), EV_READ,
                 on_abandoned, connection);
    event_add(&connection->readable, nullptr);
}

bool request_is_abandoned(struct evhttp_request *request)
{
    const struct connection *connection = connection_of(request);

    return !connection || connection->abandoned;
}

static gboolean is_busy(void *stream, void *value, void *arg)
{
    const struct connection *connection = value;

    /* One that has said nothing for a second is a browser's or a balancer's spare. */
    return connection->handling || connection->arriving > 0 ||
           loop_now() - connection->opened_at < SECOND ||
           evbuffer_get_length(bufferevent_get_output(stream)) > 0;
}

bool connections_idle(void)
{
    return !connections || !g_hash_table_find(connections, is_busy, nullptr);
}
