#include "common/http/client.h"

#include "common/base/log.h"
#include "common/base/loop.h"

#include <curl/curl.h>
#include <sysexits.h>

#define CONNECT_TIMEOUT (10 * SECOND)
#define KEPT_CONNECTIONS 4096L
#define KEPT_SECONDS 30L /* under the 60 after which Tomcat closes an idle connection */

struct http_client {
    struct transport_config settings;
    CURLM *multi;
    struct timer timer;
    GPtrArray *spare; /* transfers to use again: a handle is costly to set up */
};

struct transfer {
    CURL *easy;
    struct curl_slist *headers;
    curl_mime *mime;
    const char *unread;
    size_t unread_length;
    GString *reply;
    bool too_large;
    http_done *done;
    void *arg;
};

static size_t on_reply_bytes(char *bytes, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;

    transfer->too_large = transfer->reply->len + count > LARGEST_REPLY;
    if (transfer->too_large)
        return 0;
    g_string_append_len(transfer->reply, bytes, (gssize)count);
    return count;
}

static size_t on_body_wanted(char *buffer, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;

    count = MIN(count, transfer->unread_length);
    memcpy(buffer, transfer->unread, count);
    transfer->unread += count;
    transfer->unread_length -= count;
    return count;
}

/* A body that cannot be rewound cannot be sent twice. */
static int refuse_rewind(void *arg, curl_off_t offset, int origin)
{
    return CURL_SEEKFUNC_FAIL;
}

static void set_security(CURL *easy, const struct transport_config *settings)
{
    if (settings->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, (char *)nullptr);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, settings->ca_file);
    }
    curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->key_file);
    /* Without one, OpenSSL would ask at the terminal. */
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, or_else(settings->key_password, ""));
    curl_easy_setopt(easy, CURLOPT_PROXY, same(settings->proxy, "none") ? "" : settings->proxy);
}

static struct transfer *transfer_new(const struct http_client *client)
{
    struct transfer *transfer = g_new0(struct transfer, 1);
    CURL *easy = transfer->easy = curl_easy_init();

    if (!easy)
        log_fatal(EX_OSERR, "libcurl cannot start");
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_body_wanted);
    curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, refuse_rewind);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "lockstep/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or ending a request would block the loop until a silent name server is given up. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, KEPT_SECONDS);
    set_security(easy, &client->settings);
    return transfer;
}

static void add_header(struct transfer *transfer, const char *name, const char *value)
{
    g_autofree char *line =
        value ? g_strconcat(name, ":", *value ? " " : "", value, nullptr) : nullptr;

    if (line)
        transfer->headers = curl_slist_append(transfer->headers, line);
}

static void set_parts(struct transfer *transfer, const GArray *parts)
{
    transfer->mime = curl_mime_init(transfer->easy);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct http_part *part = &g_array_index(parts, struct http_part, i);
        curl_mimepart *added = curl_mime_addpart(transfer->mime);

        curl_mime_name(added, part->name);
        curl_mime_filename(added, part->filename);
        curl_mime_data(added, part->data, part->length);
    }
    curl_easy_setopt(transfer->easy, CURLOPT_MIMEPOST, transfer->mime);
}

static void set_body(struct transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;

    if (request->parts) {
        set_parts(transfer, request->parts);
    } else if (same(request->method, "GET")) {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    } else {
        transfer->unread = or_else(request->body, "");
        transfer->unread_length = strlen(transfer->unread);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)transfer->unread_length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->only_once ? nullptr : transfer->unread);
        add_header(transfer, "Content-Type", or_else(request->content_type, ""));
    }
}

struct transfer *http_send(struct http_client *client, const struct http_request *request,
                           http_done *done, void *arg)
{
    struct transfer *transfer = client->spare->len
                                    ? g_ptr_array_steal_index(client->spare, client->spare->len - 1)
                                    : transfer_new(client);

    transfer->done = done;
    transfer->arg = arg;
    transfer->reply = g_string_new(nullptr);
    transfer->too_large = false;
    set_body(transfer, request);
    add_header(transfer, "Authorization", request->authorization);
    add_header(transfer, "Expect", "");
    for (const struct http_header *header = request->headers; header && header->name; header++)
        add_header(transfer, header->name, header->value);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, request->url);
    curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    if (curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
        log_fatal(EX_OSERR, "libcurl cannot take a request");
    return transfer;
}

static enum http_result judge(const struct transfer *transfer, CURLcode code)
{
    long sent = 0;

    if (code == CURLE_OK)
        return HTTP_ANSWERED;
    if (transfer->too_large)
        return HTTP_TOO_LARGE;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
        code == CURLE_SSL_CACERT_BADFILE)
        return HTTP_UNTRUSTED;
    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    if (sent == 0)
        return HTTP_NOT_SENT;
    return code == CURLE_OPERATION_TIMEDOUT ? HTTP_TIMED_OUT : HTTP_NO_REPLY;
}

static void finish(struct http_client *client, struct transfer *transfer, CURLcode code)
{
    g_autoptr(GString) body = g_steal_pointer(&transfer->reply);
    struct http_reply reply = {
        .result = judge(transfer, code),
        .reason = curl_easy_strerror(code == CURLE_SEND_FAIL_REWIND ? CURLE_GOT_NOTHING : code),
        .body = body,
    };
    curl_off_t seconds = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    reply.retry_after = CLAMP(seconds, 0, DAY / SECOND) * SECOND;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_multi_remove_handle(client->multi, transfer->easy);
    curl_slist_free_all(g_steal_pointer(&transfer->headers));
    if (transfer->mime) {
        curl_easy_setopt(transfer->easy, CURLOPT_MIMEPOST, (curl_mime *)nullptr);
        curl_mime_free(g_steal_pointer(&transfer->mime));
    }
    g_ptr_array_add(client->spare, transfer);
    transfer->done(transfer->arg, &reply);
}

void http_abandon(struct http_client *client, struct transfer *transfer)
{
    finish(client, transfer, CURLE_ABORTED_BY_CALLBACK);
}

static void act(struct http_client *client, curl_socket_t socket, int events)
{
    const CURLMsg *message;
    int count;

    curl_multi_socket_action(client->multi, socket, events, &count);
    while ((message = curl_multi_info_read(client->multi, &count))) {
        char *transfer = nullptr;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(client, (struct transfer *)transfer, message->data.result);
    }
}

static void on_socket(evutil_socket_t socket, short events, void *client)
{
    act(client, socket,
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(void *client)
{
    act(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *arg, void *watched)
{
    struct http_client *client = arg;
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event = nullptr;

    if (watched)
        event_free(watched);
    if (what != CURL_POLL_REMOVE) {
        event = event_new(loop_base(), socket, (short)(events | EV_PERSIST), on_socket, client);
        event_add(event, nullptr);
    }
    curl_multi_assign(client->multi, socket, event);
    return 0;
}

static int set_timer(CURLM *multi, long delay, void *arg)
{
    struct http_client *client = arg;

    if (delay < 0)
        timer_stop(&client->timer);
    else if (delay == 0)
        timer_soon(&client->timer);
    else
        timer_start(&client->timer, delay);
    return 0;
}

struct http_client *http_client_new(const struct transport_config *settings)
{
    struct http_client *client = g_new(struct http_client, 1);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->settings = *settings;
    client->multi = curl_multi_init();
    client->spare = g_ptr_array_new();
    timer_init(&client->timer, on_timer, client);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    return client;
}
