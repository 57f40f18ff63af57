#include "common/http/listener.h"

#include "common/base/log.h"
#include "common/base/loop.h"
#include "common/config/values.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

static GList *resting;

void listener_forget_rest(struct evconnlistener *listener)
{
    resting = g_list_remove(resting, listener);
}

static void resume(evutil_socket_t fd, short events, void *listener)
{
    if (g_list_find(resting, listener))
        evconnlistener_enable(listener);
    listener_forget_rest(listener);
}

static void rest(struct evconnlistener *listener, void *arg)
{
    log_event(LOG_WARNING, "accept_failed", "reason", g_strerror(errno));
    evconnlistener_disable(listener);
    resting = g_list_prepend(resting, listener);
    event_base_once(loop_base(), -1, EV_TIMEOUT, resume, listener, &(struct timeval){1, 0});
}

void listener_rest_on_error(struct evconnlistener *listener)
{
    evconnlistener_set_error_cb(listener, rest);
}

static int bind_to(const struct addrinfo *found)
{
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1, cause;

    /* Connections inherit TCP_NODELAY. */
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

bool listener_open(const char *address, const char *setting, int *fd, GError **error)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    g_autofree char *host = nullptr;
    struct addrinfo *found;
    const char *problem;
    uint16_t port = 0;
    int status;

    *fd = -1;
    if (!address)
        return true;
    value_split_address(address, &host, &port);
    status = getaddrinfo(host, NUMBER(port), &hints, &found);
    problem = gai_strerror(status);
    if (status == 0) {
        *fd = bind_to(found);
        problem = g_strerror(errno);
        freeaddrinfo(found);
    }
    return *fd >= 0 || fail(error, "cannot listen on %s (%s): %s", address, setting, problem);
}
