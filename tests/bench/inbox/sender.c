/* Posts signed events to an inbox on loopback, one at a time on each connection, as pgbench sends
 * its inserts. Prints what was acknowledged as JSON, and fails at any answer but 202.
 *
 * Usage: event-sender PORT CONNECTIONS MILLISECONDS SIGNING_KEY
 */
#include <err.h>
#include <glib.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ORDERS = 100000, /* As in work.sql. */
    MAX_MESSAGE = 2048,
    MAX_READY = 256,
    PATIENCE_MS = 30000
};

struct connection {
    int fd;
    guint order;
    size_t received;
    char input[MAX_MESSAGE + 1];
};

static struct {
    GHmac *keyed;
    guint sent;
    guint acknowledged;
    guint64 order_sum;
} load;

static int checked(int result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static char *sign(const char *content)
{
    g_autoptr(GHmac) hmac = g_hmac_copy(load.keyed);
    guint8 digest[32];
    gsize length = sizeof digest;

    g_hmac_update(hmac, (const guchar *)content, -1);
    g_hmac_get_digest(hmac, digest, &length);
    return g_base64_encode(digest, length);
}

static void send_event(struct connection *connection)
{
    guint event = load.sent++;
    long now = (long)time(nullptr);
    char content[MAX_MESSAGE];
    char request[MAX_MESSAGE];

    connection->order = event % ORDERS + 1;
    g_snprintf(content, sizeof content,
               "event-%u.%ld.{\"type\":\"order.touched\",\"orderId\":\"order-%u\"}", event, now,
               connection->order);

    const char *body = strchr(content, '{');
    g_autofree char *signature = sign(content);
    int length = g_snprintf(request, sizeof request,
                            "POST /events/bench HTTP/1.1\r\nHost: localhost\r\n"
                            "Content-Type: application/json\r\nContent-Length: %zu\r\n"
                            "webhook-id: event-%u\r\nwebhook-timestamp: %ld\r\n"
                            "webhook-signature: v1,%s\r\n\r\n%s",
                            strlen(body), event, now, signature, body);

    if (send(connection->fd, request, (size_t)length, MSG_NOSIGNAL) != length)
        err(EXIT_FAILURE, "send");
}

static bool is_whole(const char *answer)
{
    static const char name[] = "\r\nContent-Length:";
    const char *head_end = strstr(answer, "\r\n\r\n");
    const char *header = strcasestr(answer, name);

    return head_end && header &&
           strlen(head_end) >= strlen("\r\n\r\n") + strtoul(header + strlen(name), nullptr, 10);
}

/* Returns whether the answer is complete. */
static bool read_answer(struct connection *connection)
{
    ssize_t count = read(connection->fd, connection->input + connection->received,
                         MAX_MESSAGE - connection->received);

    if (count <= 0)
        errx(EXIT_FAILURE, "the inbox closed a connection");
    connection->received += (size_t)count;
    connection->input[connection->received] = '\0';
    if (!is_whole(connection->input))
        return false;
    if (!g_str_has_prefix(connection->input, "HTTP/1.1 202"))
        errx(EXIT_FAILURE, "the inbox answered:\n%s", connection->input);
    connection->received = 0;
    load.acknowledged++;
    load.order_sum += connection->order;
    return true;
}

static void open_connection(struct connection *connection, int port, int epoll)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((guint16)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};

    connection->fd = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(connect(connection->fd, (struct sockaddr *)&address, sizeof address), "connect");
    checked(epoll_ctl(epoll, EPOLL_CTL_ADD, connection->fd, &event), "epoll_ctl");
}

static void send_until(gint64 deadline_us, int epoll)
{
    while (load.acknowledged < load.sent) {
        struct epoll_event ready[MAX_READY];
        int count = checked(epoll_wait(epoll, ready, MAX_READY, PATIENCE_MS), "epoll_wait");
        bool more = g_get_monotonic_time() < deadline_us;

        if (count == 0)
            errx(EXIT_FAILURE, "the inbox does not answer");
        for (int i = 0; i < count; i++) {
            if (read_answer(ready[i].data.ptr) && more)
                send_event(ready[i].data.ptr);
        }
    }
}

static int positive(const char *text)
{
    gint64 number = 0;

    if (!g_ascii_string_to_signed(text, 10, 1, G_MAXINT, &number, nullptr))
        errx(EXIT_FAILURE, "%s is not a positive number", text);
    return (int)number;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(EXIT_FAILURE, "usage: event-sender PORT CONNECTIONS MILLISECONDS SIGNING_KEY");

    int count = positive(argv[2]);
    int epoll = checked(epoll_create1(0), "epoll_create1");
    g_autofree struct connection *connections = g_new0(struct connection, count);

    load.keyed = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)argv[4], strlen(argv[4]));
    for (int i = 0; i < count; i++)
        open_connection(&connections[i], positive(argv[1]), epoll);

    gint64 started_us = g_get_monotonic_time();

    for (int i = 0; i < count; i++)
        send_event(&connections[i]);
    send_until(started_us + positive(argv[3]) * G_TIME_SPAN_MILLISECOND, epoll);
    printf("{\"acknowledged\":%u,\"order_sum\":%" G_GUINT64_FORMAT ",\"seconds\":%.6f}\n",
           load.acknowledged, load.order_sum,
           (double)(g_get_monotonic_time() - started_us) / G_USEC_PER_SEC);
    return EXIT_SUCCESS;
}
