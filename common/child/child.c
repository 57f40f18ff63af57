#include "common/child/child.h"

#include "common/base/log.h"
#include "common/base/loop.h"
#include "common/child/confine.h"
#include "common/child/metrics.h"
#include "common/ipc/wiring.h"

#include <fcntl.h>
#include <signal.h>
#include <sysexits.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

static const struct child_role *self;
static struct channel_handlers peer_handlers[ROLE_COUNT];
static struct channel *supervisor, *peers[ROLE_COUNT];
static struct config *config;
static struct event wiring;
static bool draining, finished;

static void peer_closed(void *arg, const char *problem)
{
    struct channel **peer = arg;

    *peer = nullptr;
    if (problem)
        log_event(LOG_ERR, "peer_dropped", "reason", problem);
    self->peers[peer - peers].left();
}

static void on_wiring(evutil_socket_t wiring_fd, short events, void *arg)
{
    enum role role;
    int fd = wiring_receive(wiring_fd, &role);

    if (fd < 0)
        return;
    channel_finish(peers[role]);
    peer_handlers[role] = self->peers[role].handlers;
    peer_handlers[role].closed = peer_closed;
    peers[role] = channel_new(fd, &peer_handlers[role], &peers[role]);
    self->peers[role].joined();
}

static void on_config(void *arg, const union message *message)
{
    g_autoptr(json_object) exported = json_from(message->document.json);
    g_autoptr(GError) error = nullptr;

    config = config_import(exported, &error);
    if (!config)
        log_fatal(EX_PROTOCOL, "%s", error->message);
    log_set_level(config_log_priority(config));
    self->start(config);
    event_assign(&wiring, loop_base(), WIRING_FD, EV_READ | EV_PERSIST, on_wiring, nullptr);
    event_add(&wiring, nullptr);
}

static void on_paused(void *arg, const union message *message)
{
    g_autoptr(json_object) types = json_from(message->document.json);

    if (self->pause)
        self->pause(types);
}

static void send_report(const struct ping *ping)
{
    g_autoptr(json_object) state = json_object_new_object();
    g_autoptr(json_object) counters = metrics_collect();

    self->describe(state, ping->detailed);
    channel_send(supervisor, MESSAGE_REPORT,
                 &(struct report){ping->serial, json_text(state), json_text(counters)});
}

static void on_ping(void *arg, const union message *message)
{
    send_report(&message->ping);
}

static void on_drain(void *arg, const union message *message)
{
    draining = true;
    self->drain();
}

static void supervisor_closed(void *arg, const char *problem)
{
    if (problem)
        log_fatal(EX_PROTOCOL, "%s", problem);
    log_fatal(EX_UNAVAILABLE, "the supervisor is gone");
}

/* exit() would take Kerberos and OpenSSL apart under a thread that is still connecting. */
[[noreturn]] static void leave(void)
{
    log_flush();
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(EX_OK);
}

int child_main(const struct child_role *role)
{
    static const struct channel_handlers handlers = {
        .on = {[MESSAGE_CONFIG] = on_config,
               [MESSAGE_PAUSED] = on_paused,
               [MESSAGE_PING] = on_ping,
               [MESSAGE_DRAIN] = on_drain},
        .closed = supervisor_closed,
    };

    confine();
    if (fcntl(SUPERVISOR_FD, F_SETFD, FD_CLOEXEC) < 0 || fcntl(WIRING_FD, F_SETFD, FD_CLOEXEC) < 0)
        log_fatal(EX_USAGE, "this program is started by lockstepd");
    signal(SIGPIPE, SIG_IGN);
    log_open(role_name(role->role));
    self = role;
    supervisor = channel_new(SUPERVISOR_FD, &handlers, nullptr);
    loop_run_until(&finished);
    send_report(&(struct ping){});
    channel_free(supervisor);
    for (enum role peer = 0; peer < ROLE_COUNT; peer++)
        channel_free(peers[peer]);
    leave();
}

struct channel *child_peer(enum role role)
{
    return peers[role];
}

bool child_draining(void)
{
    return draining;
}

void child_finish(void)
{
    finished = true;
}
