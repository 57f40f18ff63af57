/* lockstepd: reads the config, and starts and watches the daemons that do the work. */
#include "common/base/log.h"
#include "common/child/confine.h"
#include "daemons/supervisor/admin.h"
#include "daemons/supervisor/control.h"
#include "daemons/supervisor/crew.h"
#include "daemons/supervisor/reload.h"
#include "daemons/supervisor/secrets.h"
#include "daemons/supervisor/status.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

/* What a stop may take beyond drain_timeout. */
#define STOP_MARGIN (10 * SECOND)

static struct timer heartbeat;
static int64_t watchdog_interval = SECOND;
static bool watchdog;

static int64_t heartbeat_interval(void)
{
    return MIN(MIN(crew.config->service.heartbeat_timeout / 4, watchdog_interval), SECOND);
}

static void tell_status(void)
{
    static char *told;
    g_autofree char *summary = status_summary();

    if (!same(told, summary))
        sd_notifyf(0, "STATUS=%s", summary);
    replace_text(&told, summary);
}

/* Silence is counted in beats, not by the clock: a supervisor that was frozen blames nobody. */
static void beat(void *arg)
{
    processes_check_pulse(heartbeat_interval(), crew.config->service.heartbeat_timeout);
    processes_ping(status_awaited());
    if (watchdog)
        sd_notify(0, "WATCHDOG=1");
    tell_status();
    timer_start(&heartbeat, heartbeat_interval());
}

/* Ready means that the children run; they wait for the database and the engine by themselves. */
static void on_crew_changed(void *arg)
{
    static bool announced;

    status_note_report();
    if (!announced && crew.misconfigured)
        log_fatal(EX_CONFIG, "a child cannot work with this config; its reason is above");
    if (announced || !crew_healthy() || crew.stopping)
        return;
    announced = true;
    log_event(LOG_INFO, "ready", "version", PACKAGE_VERSION);
    sd_notify(0, "READY=1");
    tell_status();
}

static void on_signal(evutil_socket_t number, short events, void *arg)
{
    if (number == SIGHUP) {
        reload(nullptr, nullptr);
        return;
    }
    log_event(LOG_INFO, "stopping", "signal", NUMBER(number));
    sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" G_GINT64_FORMAT,
               (crew.config->service.drain_timeout + STOP_MARGIN) * 1000);
    crew_stop();
}

static void handle_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    static struct event events[G_N_ELEMENTS(numbers)];

    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        evsignal_assign(&events[i], loop_base(), numbers[i], on_signal, nullptr);
        evsignal_add(&events[i], nullptr);
    }
}

static void start_heartbeat(void)
{
    uint64_t microseconds;

    watchdog = sd_watchdog_enabled(0, &microseconds) > 0;
    if (watchdog)
        watchdog_interval = MAX((int64_t)(microseconds / 1000 / 3), 10);
    timer_init(&heartbeat, beat, nullptr);
    timer_start(&heartbeat, heartbeat_interval());
}

/* Each caller of the inbox takes a connection, and on Camunda 8 so does each job type. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 1 << 20));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static const char *read_arguments(int argc, char **argv)
{
    static char *path;
    gboolean version = FALSE, help = FALSE;
    const GOptionEntry entries[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &path},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &version},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help},
        {},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_autoptr(GError) error = nullptr;

    /* GLib's own help has a "?" for its ellipsis in the C locale. */
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, nullptr);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        log_fatal(EX_USAGE, "%s; try --help", error->message);
    if (argc > 1)
        log_fatal(EX_USAGE, "unexpected argument %s; name the config with -c", argv[1]);
    if (help) {
        puts(
            "Usage: lockstepd [-c FILE]\n\n"
            "Runs Lockstep in the foreground. SIGHUP reloads the config; SIGTERM finishes running\n"
            "jobs and exits.\n\n"
            "Options:\n"
            "  -c, --config=FILE  Default: " CONFIG_DEFAULT_PATH "\n"
            "  -V, --version      Print the version\n"
            "  -h, --help         Print the help");
        exit(EX_OK);
    }
    if (version) {
        puts("lockstepd " PACKAGE_VERSION);
        exit(EX_OK);
    }
    return or_else(path, CONFIG_DEFAULT_PATH);
}

/* A package starts the service before anyone could have configured it, which is no failure. */
static int refuse_config(const GError *error)
{
    g_autoptr(GString) status = g_string_new(error->message);

    fprintf(stderr, "%s\n", error->message);
    g_string_replace(status, "\n", "; ", 0);
    sd_notifyf(0, "STATUS=%s", status->str);
    return error->code == CONFIG_BLANK && sd_notify(0, "READY=1") > 0 ? EX_OK : EX_CONFIG;
}

int main(int argc, char **argv)
{
    const char *path = read_arguments(argc, argv);
    g_autoptr(GError) error = nullptr;
    struct config *config;
    struct ports *ports;

    confine();
    ports_init();
    config = config_load(path, CONFIG_WHOLE, &error);
    if (!config)
        return refuse_config(error);
    log_open("supervisor");
    log_set_level(config_log_priority(config));
    secrets_warn_of_exposure(config);
    allow_many_descriptors();
    handle_signals();
    if (!control_listen(config->service.control_socket, &error))
        log_fatal(EXIT_FAILURE, "%s", error->message);
    atexit(control_close);
    ports = ports_open(config, nullptr, &error);
    if (!ports)
        log_fatal(EXIT_FAILURE, "%s", error->message);
    reload_init(path, config);
    status_init();
    crew_start(config, ports, on_crew_changed);
    admin_init();
    start_heartbeat();
    loop_run_until(&crew.stopped);
    log_event(LOG_INFO, "stopped");
    log_flush();
    return EX_OK;
}
