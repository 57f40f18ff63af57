#include "daemons/supervisor/process.h"

#include "common/base/log.h"
#include "common/base/loop.h"
#include "common/ipc/wiring.h"
#include "daemons/supervisor/exposition.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

GPtrArray *processes;

static void (*on_reported)(struct process *, bool first);
static void (*on_ended)(struct process *);

#define PROCESS_FIELDS(process) "role", role_name((process)->role), "pid", NUMBER((process)->pid)

static void on_report(void *arg, const union message *message)
{
    struct process *process = arg;
    g_autoptr(json_object) counters = json_from(message->report.counters);
    bool first = !process->running;

    exposition_add(counters);
    json_object_put(process->state);
    process->state = json_from(message->report.state);
    process->serial = MAX(process->serial, message->report.serial);
    process->silence = 0;
    process->running = true;
    on_reported(process, first);
}

static void on_closed(void *arg, const char *problem)
{
    struct process *process = arg;

    process->channel = nullptr;
    if (!problem)
        return;
    log_event(LOG_ERR, "child_refused", PROCESS_FIELDS(process), "reason", problem);
    process_kill(process);
}

/* Secrets and systemd's sockets can come by the environment too. */
static char **environment_for(enum role role)
{
    static const char *const withheld[] = {"NOTIFY_SOCKET=", "WATCHDOG_",
                                           "CREDENTIALS_DIRECTORY=", "CAMUNDA_", "ZEEBE_"};
    GPtrArray *kept = g_ptr_array_new();

    for (char **variable = environ; *variable; variable++) {
        bool keep = role != ROLE_POLLER || !g_str_has_prefix(*variable, "PG");

        for (size_t i = 0; i < G_N_ELEMENTS(withheld); i++)
            keep = keep && !g_str_has_prefix(*variable, withheld[i]);
        if (keep)
            g_ptr_array_add(kept, *variable);
    }
    g_ptr_array_add(kept, nullptr);
    return (char **)g_ptr_array_free(kept, FALSE);
}

static void before_exec(void *arg)
{
    /* A signal to our process group is for the supervisor, which orders the shutdown. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(enum role role, const int sockets[3], pid_t *pid, GError **error)
{
    g_autofree char *path = g_strconcat(PKGLIBEXECDIR "/lockstep-", role_name(role), nullptr);
    g_autofree char **environment = environment_for(role);

    return g_spawn_async_with_pipes_and_fds(
        nullptr, (const char *[]){path, nullptr}, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD, before_exec, nullptr, -1, -1, -1, sockets,
        (int[]){SUPERVISOR_FD, WIRING_FD, LISTENER_FD},
        role == ROLE_INBOX && sockets[2] >= 0 ? 3 : 2, pid, nullptr, nullptr, nullptr, error);
}

static bool make_pair(int type, int pair[2], GError **error)
{
    pair[0] = pair[1] = -1;
    return socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0 ||
           fail(error, "cannot create a socket pair: %s", g_strerror(errno));
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

struct process *process_start(enum role role, const struct config *config, int listener)
{
    static const struct channel_handlers handlers = {{[MESSAGE_REPORT] = on_report}, on_closed};
    g_autoptr(json_object) settings = config_export(config, role);
    g_autoptr(GError) error = nullptr;
    struct process *process;
    int talk[2], wiring[2] = {-1, -1};
    pid_t pid = 0;
    bool started = make_pair(SOCK_STREAM, talk, &error) &&
                   make_pair(SOCK_SEQPACKET, wiring, &error) &&
                   spawn(role, (int[]){talk[1], wiring[1], listener}, &pid, &error);

    close_if_open(talk[1]);
    close_if_open(wiring[1]);
    if (!started) {
        log_event(LOG_ERR, "child_not_started", "role", role_name(role), "reason", error->message);
        close_if_open(talk[0]);
        close_if_open(wiring[0]);
        return nullptr;
    }
    process = g_new(struct process, 1);
    *process = (struct process){role, pid, channel_new(talk[0], &handlers, process), wiring[0],
                                loop_now()};
    g_ptr_array_add(processes, process);
    channel_send(process->channel, MESSAGE_CONFIG, &(struct document){json_text(settings)});
    channel_send(process->channel, MESSAGE_PING, &(struct ping){});
    log_event(LOG_INFO, "child_started", PROCESS_FIELDS(process));
    return process;
}

void process_connect(struct process *first, struct process *second)
{
    int pair[2];

    /* Without a connection they are of no use; their restart makes a new attempt. */
    if (!make_pair(SOCK_STREAM, pair, nullptr) ||
        !wiring_send(first->wiring, pair[0], second->role))
        process_kill(first);
    else if (!wiring_send(second->wiring, pair[1], first->role))
        process_kill(second);
    close_if_open(pair[0]);
    close_if_open(pair[1]);
}

void process_drain(struct process *process)
{
    process->draining = true;
    channel_send(process->channel, MESSAGE_DRAIN, nullptr);
}

void process_kill(struct process *process)
{
    if (process->pid > 0)
        kill(process->pid, SIGKILL);
}

int64_t processes_ping(bool detailed)
{
    static int64_t serial;
    const struct process *process;

    serial++;
    ARRAY_EACH (process, processes)
        channel_send(process->channel, MESSAGE_PING, &(struct ping){serial, detailed});
    return serial;
}

void processes_check_pulse(int64_t elapsed, int64_t timeout)
{
    struct process *process;

    ARRAY_EACH (process, processes) {
        process->silence += elapsed;
        if (process->silence <= timeout)
            continue;
        log_event(LOG_ERR, "child_hung", PROCESS_FIELDS(process));
        process_kill(process);
        process->silence = 0;
    }
}

static char *explain(int status)
{
    if (WIFSIGNALED(status))
        return g_strdup_printf("ended by signal %d (%s)", WTERMSIG(status),
                               strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EX_PROTOCOL)
        return g_strdup("it is of another Lockstep version: restart lockstepd");
    return g_strdup_printf("exit status %d", WEXITSTATUS(status));
}

static void bury(struct process *process, int status)
{
    g_autofree char *reason = explain(status);

    log_event(status == 0 && process->draining ? LOG_INFO : LOG_ERR, "child_exited",
              PROCESS_FIELDS(process), "reason", reason);
    process->pid = 0; /* the number may be another's from now on */
    process->misconfigured = WIFEXITED(status) && WEXITSTATUS(status) == EX_CONFIG;
    channel_finish(process->channel);
    close(process->wiring);
    g_ptr_array_remove(processes, process);
    on_ended(process);
    json_object_put(process->state);
    g_free(process);
}

static void reap(evutil_socket_t signal, short events, void *arg)
{
    struct process *process;
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        ARRAY_EACH (process, processes) {
            if (process->pid == pid) {
                bury(process, status);
                break;
            }
        }
    }
}

void processes_init(void (*reported)(struct process *, bool first), void (*ended)(struct process *))
{
    static struct event child_ended;

    processes = g_ptr_array_new();
    on_reported = reported;
    on_ended = ended;
    evsignal_assign(&child_ended, loop_base(), SIGCHLD, reap, nullptr);
    evsignal_add(&child_ended, nullptr);
}
