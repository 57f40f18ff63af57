#include "http.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MAX_REQUEST = 2 << 20,
    MAX_EVENTS = 256,
    IDLE_DELAY_MS = 100
};

struct connection {
    int fd;
    char *input;
    size_t received;
    GString *output;
    gint64 due;
    struct delay_line *waiting_in;
    GList link;
};

/* Every reply in a line waits equally long, so the first is always the next one due. */
struct delay_line {
    gint64 delay_us;
    GQueue connections;
};

static struct {
    http_handler *handler;
    GString *body;
    int epoll;
    int listener;
    int timer;
    gint64 timer_due;
    struct delay_line network;
    struct delay_line idle;
} server;

static int checked(int result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static void watch(int fd, void *tag)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = tag};

    checked(epoll_ctl(server.epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void accept_connection(void)
{
    struct connection *connection = g_new0(struct connection, 1);
    const int on = 1;

    connection->input = g_malloc(MAX_REQUEST + 1);
    connection->fd = checked(accept(server.listener, nullptr, nullptr), "accept");
    connection->output = g_string_new(nullptr);
    connection->link.data = connection;
    checked(setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    watch(connection->fd, connection);
}

static void close_connection(struct connection *connection)
{
    if (connection->waiting_in)
        g_queue_unlink(&connection->waiting_in->connections, &connection->link);
    close(connection->fd);
    g_string_free(connection->output, TRUE);
    g_free(connection->input);
    g_free(connection);
}

/* The socket blocks: its client is waiting for this reply. A failure shows at the next read. */
static void send_output(struct connection *connection)
{
    send(connection->fd, connection->output->str, connection->output->len, MSG_NOSIGNAL);
}

static void format_reply(GString *output, const struct reply *reply)
{
    char head[128];

    if (reply->status == 204) {
        g_string_assign(output, "HTTP/1.1 204 \r\n\r\n");
        return;
    }
    g_snprintf(head, sizeof head,
               "HTTP/1.1 %d \r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
               reply->status, reply->body->len);
    g_string_assign(output, head);
    g_string_append_len(output, reply->body->str, (gssize)reply->body->len);
}

static void answer(struct connection *connection, const struct request *request)
{
    struct reply reply = {.body = g_string_truncate(server.body, 0)};

    server.handler(request, &reply);
    format_reply(connection->output, &reply);

    struct delay_line *line = reply.idle ? &server.idle : &server.network;
    if (line->delay_us == 0) {
        send_output(connection);
        return;
    }
    connection->due = g_get_monotonic_time() + line->delay_us;
    connection->waiting_in = line;
    g_queue_push_tail_link(&line->connections, &connection->link);
}

static size_t content_length(const char *head)
{
    static const char name[] = "\r\nContent-Length:";
    const char *header = strcasestr(head, name);

    return header ? strtoul(header + strlen(name), nullptr, 10) : 0;
}

/* Splits the input in place once all of the request has arrived. */
static bool parse_request(struct connection *connection, struct request *request)
{
    char *rest = connection->input;
    const char *head_end = strstr(rest, "\r\n\r\n");

    if (!head_end)
        return false;
    request->body = head_end + strlen("\r\n\r\n");
    if (connection->received < (size_t)(request->body - rest) + content_length(rest))
        return false;
    request->method = strsep(&rest, " ");
    request->path = strsep(&rest, " ");
    if (!request->path || connection->waiting_in)
        errx(EXIT_FAILURE, "a request is chunked, pipelined or not HTTP");
    return true;
}

static void read_connection(struct connection *connection)
{
    struct request request;
    ssize_t count = read(connection->fd, connection->input + connection->received,
                         MAX_REQUEST - connection->received);

    if (count <= 0) {
        close_connection(connection);
        return;
    }
    connection->received += (size_t)count;
    connection->input[connection->received] = '\0';
    if (parse_request(connection, &request)) {
        answer(connection, &request);
        connection->received = 0;
    }
}

/* Returns when the line's next reply is due. */
static gint64 send_due_replies(struct delay_line *line, gint64 now)
{
    while (line->connections.head) {
        struct connection *connection = line->connections.head->data;

        if (connection->due > now)
            return connection->due;
        g_queue_pop_head_link(&line->connections);
        connection->waiting_in = nullptr;
        send_output(connection);
    }
    return G_MAXINT64;
}

/* A timerfd, because epoll's own timeout would round 5 ms up to as much as 6. */
static void run_delay_lines(void)
{
    gint64 now = g_get_monotonic_time();
    gint64 network_due = send_due_replies(&server.network, now);
    gint64 idle_due = send_due_replies(&server.idle, now);
    gint64 due = MIN(network_due, idle_due);
    struct itimerspec when = {};

    if (due == server.timer_due)
        return;
    server.timer_due = due;
    if (due != G_MAXINT64) {
        when.it_value.tv_sec = due / G_USEC_PER_SEC;
        when.it_value.tv_nsec = due % G_USEC_PER_SEC * 1000;
    }
    /* Setting the timer also clears its expiry, so it is never read. */
    checked(timerfd_settime(server.timer, TFD_TIMER_ABSTIME, &when, nullptr), "timerfd_settime");
}

static void listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;

    server.listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(bind(server.listener, (struct sockaddr *)&address, size), "bind");
    checked(listen(server.listener, SOMAXCONN), "listen");
    checked(getsockname(server.listener, (struct sockaddr *)&address, &size), "getsockname");
    printf("%d\n", ntohs(address.sin_port));
    checked(fflush(stdout), "fflush");
}

void http_hold_polls(int delay_ms)
{
    server.idle.delay_us = delay_ms * G_TIME_SPAN_MILLISECOND;
}

void http_serve(http_handler *handler, int delay_ms)
{
    server.handler = handler;
    server.body = g_string_new(nullptr);
    server.network.delay_us = delay_ms * G_TIME_SPAN_MILLISECOND;
    http_hold_polls(IDLE_DELAY_MS);
    server.epoll = checked(epoll_create1(0), "epoll_create1");
    server.timer = checked(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");
    listen_on_loopback();
    watch(server.listener, &server.listener);
    watch(server.timer, &server.timer);

    for (;;) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(server.epoll, events, MAX_EVENTS, -1);

        if (count < 0 && errno != EINTR)
            err(EXIT_FAILURE, "epoll_wait");
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &server.listener)
                accept_connection();
            else if (events[i].data.ptr != &server.timer)
                read_connection(events[i].data.ptr);
        }
        run_delay_lines();
    }
}
