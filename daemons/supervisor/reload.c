#include "daemons/supervisor/reload.h"

#include "common/base/log.h"
#include "daemons/supervisor/admin.h"
#include "daemons/supervisor/crew.h"
#include "daemons/supervisor/secrets.h"

#include <systemd/sd-daemon.h>

/* Each reload leaves a crew that drains, for as long as its handlers run. */
#define MOST_PROCESSES (16 * ROLE_COUNT)

struct waiter {
    reload_done *done;
    void *arg;
};

static const char *config_path;
static char *control_socket; /* as it was bound */

/* A request that comes during a reload needs another, since the file may have changed again. */
static GQueue served, waiting;

static void begin(void);

static json_object *describe_result(void)
{
    json_object *result = json_object_new_object();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *name;

    if (!same(crew.config->service.control_socket, control_socket))
        g_ptr_array_add(names, "control_socket");
    ports_list_outdated(crew.ports, crew.config, names);
    ARRAY_EACH (name, names)
        log_event(LOG_WARNING, "restart_needed", "setting", name);
    g_ptr_array_add(names, nullptr);
    json_set_strings(result, "restart_needed", (char **)names->pdata);
    return result;
}

static void end(const char *problem)
{
    g_autoptr(json_object) result = problem ? nullptr : describe_result();
    struct waiter *waiter;

    if (problem) {
        log_event(LOG_ERR, "reload_failed", "reason", problem);
    } else {
        admin_follow_crew();
        secrets_warn_of_exposure(crew.config);
        log_event(LOG_INFO, "reloaded", "config", config_path);
    }
    if (!crew.stopping)
        sd_notify(0, "READY=1");
    while ((waiter = g_queue_pop_head(&served))) {
        if (waiter->done)
            waiter->done(waiter->arg, result, problem);
        g_free(waiter);
    }
    if (waiting.length > 0)
        begin();
}

static void begin(void)
{
    g_autoptr(GError) error = nullptr;
    struct config *config;
    struct ports *ports;

    served = waiting;
    g_queue_init(&waiting);
    if (crew.stopping) {
        end("lockstepd is stopping");
        return;
    }
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
    if (processes->len >= MOST_PROCESSES) {
        end("the children of 15 earlier reloads are still draining");
        return;
    }
    config = config_load(config_path, CONFIG_WHOLE, &error);
    ports = config ? ports_open(config, crew.ports, &error) : nullptr;
    if (ports) {
        crew_replace(config, ports, end);
        return;
    }
    config_free(config);
    end(error->message);
}

void reload(reload_done *done, void *arg)
{
    g_queue_push_tail(&waiting, g_memdup2(&(struct waiter){done, arg}, sizeof(struct waiter)));
    if (served.length == 0)
        begin();
}

void reload_init(const char *path, const struct config *first)
{
    config_path = path;
    control_socket = g_strdup(first->service.control_socket);
}
