#include "daemons/supervisor/control.h"

#include "common/base/log.h"
#include "common/http/listener.h"
#include "daemons/supervisor/crew.h"
#include "daemons/supervisor/reload.h"
#include "daemons/supervisor/status.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Reference-counted: a request may outlast its connection. */
struct client {
    struct channel *channel;
    uid_t uid;
};

static struct sockaddr_un address = {AF_UNIX};

static void answer(void *arg, json_object *result, const char *problem)
{
    struct client *client = arg;

    channel_send(client->channel, MESSAGE_REPLY,
                 &(struct reply){result ? json_text(result) : nullptr, problem});
    g_rc_box_release(client);
}

static void answer_status(void *client, json_object *status)
{
    answer(client, status, nullptr);
}

/* The status that follows is asked of the poller after it has heard of the pause. */
static void set_paused(struct client *client, const char *type, bool paused)
{
    if (type && !config_job(crew.config, type)) {
        g_autofree char *problem = g_strdup_printf("lockstepd has no [job %s]", type);

        answer(client, nullptr, problem);
        return;
    }
    crew_pause(type, paused);
    log_event(LOG_INFO, paused ? "paused" : "resumed", "type", type, "uid", NUMBER(client->uid));
    status_request(answer_status, client);
}

static void on_request(void *arg, const union message *message)
{
    struct client *client = g_rc_box_acquire(arg);
    const char *command = message->request.command;

    if (same(command, "status"))
        status_request(answer_status, client);
    else if (same(command, "reload"))
        reload(answer, client);
    else if (same(command, "pause") || same(command, "resume"))
        set_paused(client, message->request.argument, same(command, "pause"));
    else
        answer(client, nullptr, "lockstepd does not know this command");
}

static void on_closed(void *arg, const char *problem)
{
    struct client *client = arg;

    if (problem)
        log_event(LOG_WARNING, "control_refused", "uid", NUMBER(client->uid), "reason", problem);
    client->channel = nullptr;
    g_rc_box_release(client);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
                      int length, void *arg)
{
    static const struct channel_handlers handlers = {{[MESSAGE_REQUEST] = on_request}, on_closed};
    struct client *client = g_rc_box_new(struct client);
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    client->uid = peer.uid;
    client->channel = channel_new(fd, &handlers, client);
}

/* A socket that nobody answers on was left by a supervisor that was killed. */
static void remove_stale_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (fd >= 0 && lstat(address.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED)
        unlink(address.sun_path);
    close(fd);
}

bool control_listen(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct evconnlistener *listener = nullptr;

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    remove_stale_socket();
    if (g_mkdir_with_parents(folder, 0750) == 0) {
        mode_t mask = umask(0117);

        listener = evconnlistener_new_bind(loop_base(), on_accept, nullptr, LEV_OPT_CLOSE_ON_EXEC,
                                           -1, (struct sockaddr *)&address, sizeof address);
        umask(mask);
    }
    if (!listener)
        return fail(error, "cannot listen on %s (control_socket): %s", path,
                    errno == EADDRINUSE ? "it is in use; is another lockstepd running?"
                                        : g_strerror(errno));
    listener_rest_on_error(listener);
    return true;
}

void control_close(void)
{
    unlink(address.sun_path);
}
