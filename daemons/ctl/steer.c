/* lockstepctl status, reload, pause and resume: the commands that go to a running lockstepd. */
#include "common/base/loop.h"
#include "common/base/text.h"
#include "common/ipc/channel.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE MINUTE
#define DRAIN_POLL_US 100000

struct conversation {
    struct channel *channel;
    bool over;
    json_object *result;
    char *problem;
};

static void end_with(struct conversation *conversation, const char *problem)
{
    if (!conversation->over)
        conversation->problem = g_strdup(problem);
    conversation->over = true;
}

static void on_reply(void *arg, const union message *message)
{
    struct conversation *conversation = arg;

    conversation->result = json_from(message->reply.json);
    end_with(conversation, message->reply.error);
}

static void on_closed(void *arg, const char *problem)
{
    struct conversation *conversation = arg;

    conversation->channel = nullptr;
    end_with(conversation, or_else(problem, "lockstepd hung up"));
}

static void on_timeout(void *arg)
{
    end_with(arg, "lockstepd does not answer");
}

static int dial(const char *path, GError **error)
{
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    (void)fail(
        error, "cannot reach lockstepd at %s: %s\nhint: %s", path, g_strerror(errno),
        errno == EACCES
            ? "run this as its user, in its group, or as root"
            : "is it running, and with this config? A changed control_socket needs a restart");
    close(fd);
    return -1;
}

static json_object *ask(const struct invocation *invocation, const char *command, GError **error)
{
    static const struct channel_handlers handlers = {{[MESSAGE_REPLY] = on_reply}, on_closed};
    int fd = dial(invocation->config->service.control_socket, error);
    struct conversation conversation = {};
    struct timer timer;

    if (fd < 0)
        return nullptr;
    conversation.channel = channel_new(fd, &handlers, &conversation);
    channel_send(conversation.channel, MESSAGE_REQUEST,
                 &(struct request){command, invocation->arguments[0]});
    timer_init(&timer, on_timeout, &conversation);
    timer_start(&timer, PATIENCE);
    loop_run_until(&conversation.over);
    timer_stop(&timer);
    channel_free(conversation.channel);
    if (!conversation.result)
        (void)fail(error, "%s", or_else(conversation.problem, "lockstepd's answer is empty"));
    g_free(conversation.problem);
    return conversation.result;
}

/* Turns {name: row} into rows that have their name under `column`. */
static void add_named_rows(json_object *rows, json_object *named, const char *column,
                           const char *prefix)
{
    json_object_object_foreach (named, name, row) {
        g_autofree char *label = g_strconcat(prefix, name, nullptr);

        json_set_string(row, column, label);
        json_object_array_add(rows, json_object_get(row));
    }
}

static void print_status(json_object *status)
{
    g_autoptr(json_object) servers = json_object_new_array(), jobs = json_object_new_array();
    json_object *database = json_section(status, "database");
    json_object *outbox = json_section(status, "outbox"), *inbox = json_member(status, "inbox");

    output_line("lockstepd %s, pid %s: %s", or_else(json_string(status, "version"), "?"),
                NUMBER(json_integer(status, "pid")),
                json_flag(status, "ready") ? "ready" : "not ready");
    json_set_string(database, "server", "database");
    json_object_array_add(servers, json_object_get(database));
    json_set_string(outbox, "server", "database (outbox)");
    json_object_array_add(servers, json_object_get(outbox));
    add_named_rows(servers, json_section(status, "engines"), "server", "engine ");
    add_named_rows(servers, json_section(status, "destinations"), "server", "destination ");
    add_named_rows(servers, json_section(status, "sources"), "server", "source ");
    add_named_rows(jobs, json_section(status, "jobs"), "job", "");
    add_named_rows(jobs, json_section(status, "handlers"), "job", "");
    putchar('\n');
    output_table(json_member(status, "children"),
                 (const char *[]){"role", "pid", "state", "restarts", nullptr});
    putchar('\n');
    output_table(servers, (const char *[]){"server", "state", "connections", "detail", nullptr});
    putchar('\n');
    output_table(jobs,
                 (const char *[]){"job", "state", "held", "queued", "running", "detail", nullptr});
    putchar('\n');
    output_line("outbox: %s unfinished, the oldest due for %s s",
                NUMBER(json_integer(outbox, "pending")),
                NUMBER(json_integer(outbox, "oldest_ms") / SECOND));
    if (inbox)
        output_line("inbox: database %s, %s unfinished, %s callers waiting",
                    json_string(inbox, "state"), NUMBER(json_integer(inbox, "pending")),
                    NUMBER(json_integer(inbox, "waiters")));
}

bool command_status(const struct invocation *invocation, GError **error)
{
    g_autoptr(json_object) status = ask(invocation, "status", error);

    if (status)
        (invocation->json ? output_json : print_status)(status);
    return status != nullptr;
}

bool command_reload(const struct invocation *invocation, GError **error)
{
    g_autoptr(json_object) result = ask(invocation, "reload", error);
    json_object *name;

    if (!result)
        return false;
    if (invocation->json) {
        output_json(result);
        return true;
    }
    output_line("reloaded");
    JSON_EACH (name, json_member(result, "restart_needed"))
        output_line("%s changes only with a restart", json_object_get_string(name));
    return true;
}

static bool holds_jobs(json_object *status, const char *only)
{
    json_object_object_foreach (json_section(status, "jobs"), type, job) {
        if ((!only || same(only, type)) && json_integer(job, "held") + json_integer(job, "running"))
            return true;
    }
    return false;
}

static bool switch_jobs(const struct invocation *invocation, const char *command, GError **error)
{
    const char *type = invocation->arguments[0];
    g_autoptr(json_object) status = ask(invocation, command, error);

    while (status && invocation->drain && holds_jobs(status, type)) {
        g_usleep(DRAIN_POLL_US);
        json_object_put(status);
        status = ask(invocation, "status", error);
    }
    if (status && invocation->json)
        output_json(status);
    else if (status)
        output_line("%sd %s", command, or_else(type, "every job type"));
    return status != nullptr;
}

bool command_pause(const struct invocation *invocation, GError **error)
{
    return switch_jobs(invocation, "pause", error);
}

bool command_resume(const struct invocation *invocation, GError **error)
{
    return switch_jobs(invocation, "resume", error);
}
