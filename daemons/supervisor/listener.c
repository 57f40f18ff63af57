#include "daemons/supervisor/listener.h"

#include "common/base/log.h"
#include "common/base/loop.h"

#include <errno.h>

static void resume(evutil_socket_t fd, short events, void *listener)
{
    evconnlistener_enable(listener);
}

static void rest(struct evconnlistener *listener, void *arg)
{
    log_event(LOG_WARNING, "accept_failed", "reason", g_strerror(errno));
    evconnlistener_disable(listener);
    event_base_once(loop_base(), -1, EV_TIMEOUT, resume, listener, &(struct timeval){1, 0});
}

void listener_rest_on_error(struct evconnlistener *listener)
{
    evconnlistener_set_error_cb(listener, rest);
}
