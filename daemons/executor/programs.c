#include "daemons/executor/programs.h"

#include "common/base/log.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/service.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define PROGRAM_PATH "/usr/local/bin:/usr/bin:/bin"
#define LONGEST_REMARK 4096
#define TIME_TO_END SECOND

struct program {
    struct service *service;
    pid_t pid;
    struct bufferevent *input, *output, *remarks;
    struct timer deadline;
    struct task *task;
    size_t sent, searched;
    bool has_served, is_discarded;
};

static GQueue programs;

#define PROGRAM_FIELDS(program)                                                                    \
    "type", (program)->service->type->config->name, "pid", NUMBER((program)->pid)

/* If so, whatever it has done since was not the job's doing. */
static bool job_is_unread(const struct program *program)
{
    int in_pipe = 0;

    ioctl(bufferevent_getfd(program->input), FIONREAD, &in_pipe);
    return (size_t)in_pipe + evbuffer_get_length(bufferevent_get_output(program->input)) >=
           program->sent;
}

/* Kills it, and ends its call. The struct lasts until the process is reaped. */
static void discard(struct program *program, const char *why, const char *detail)
{
    struct task *task = g_steal_pointer(&program->task);

    if (program->is_discarded)
        return;
    program->is_discarded = true;
    log_event(program->input ? LOG_WARNING : LOG_DEBUG, "program_ended", PROGRAM_FIELDS(program),
              "reason", why);
    kill(-program->pid, SIGKILL);
    timer_stop(&program->deadline);
    bufferevent_disable(program->output, EV_READ);
    g_queue_remove(&program->service->idle_programs, program);
    if (!task)
        return;
    if (!job_is_unread(program) && !task->cancelled)
        service_failed(task, why, detail);
    else if (program->has_served || task->cancelled)
        service_missed(task);
    else
        service_away(task, &(struct setback){HEALTH_AWAY, why});
}

void program_cancel(struct program *program)
{
    discard(program, "its job was cancelled", nullptr);
}

static void on_deadline(void *program)
{
    discard(program, "the program did not answer within its timeout", nullptr);
}

static bool take_line(struct program *program, const GString *line)
{
    g_autoptr(GError) error = nullptr;
    json_object *result =
        program->task ? service_read_answer(program->task, line, &error) : nullptr;

    if (!result) {
        discard(program,
                error ? error->message : "the program printed something that was not asked for",
                line->str);
        return false;
    }
    timer_stop(&program->deadline);
    program->has_served = true;
    g_queue_push_head(&program->service->idle_programs, program);
    service_answered(g_steal_pointer(&program->task), result);
    return true;
}

/* NULL until a line is whole, or too long. */
static GString *next_line(struct program *program)
{
    struct evbuffer *buffer = bufferevent_get_input(program->output);
    size_t length = evbuffer_get_length(buffer);
    struct evbuffer_ptr end;
    GString *line;

    evbuffer_ptr_set(buffer, &end, program->searched, EVBUFFER_PTR_SET);
    end = evbuffer_search_eol(buffer, &end, nullptr, EVBUFFER_EOL_LF);
    program->searched = length;
    if (end.pos < 0 && length <= LARGEST_VARIABLES)
        return nullptr;
    program->searched = 0;
    line = g_string_set_size(g_string_new(nullptr), end.pos < 0 ? length : (size_t)end.pos + 1);
    evbuffer_remove(buffer, line->str, line->len);
    return line;
}

static void on_output(struct bufferevent *output, void *arg)
{
    struct program *program = arg;

    while (!program->is_discarded) {
        g_autoptr(GString) line = next_line(program);

        if (!line || (strspn(line->str, " \t\r\n") < line->len && !take_line(program, line)))
            return;
    }
}

static void log_remarks(struct program *program, bool to_the_end)
{
    struct evbuffer *buffer = bufferevent_get_input(program->remarks);
    char remark[LONGEST_REMARK + 1];
    ssize_t length;

    while ((length = evbuffer_copyout(buffer, remark, LONGEST_REMARK)) > 0) {
        const char *end = memchr(remark, '\n', (size_t)length);

        if (!end && length < LONGEST_REMARK && !to_the_end)
            return;
        length = end ? end - remark + 1 : length;
        evbuffer_drain(buffer, (size_t)length);
        remark[length] = '\0';
        if (*g_strchomp(remark))
            log_event(LOG_INFO, "program_said", PROGRAM_FIELDS(program), "text", remark);
    }
}

static void on_remarks(struct bufferevent *remarks, void *program)
{
    log_remarks(program, false);
}

static void read_rest(struct bufferevent *pipe)
{
    struct evbuffer *buffer = bufferevent_get_input(pipe);

    evbuffer_unfreeze(buffer, 0);
    while (evbuffer_get_length(buffer) <= LARGEST_VARIABLES &&
           evbuffer_read(buffer, bufferevent_getfd(pipe), -1) > 0)
        continue;
}

/* It is not yet reaped, so its group's number is still its own. */
static void bury(struct program *program, const siginfo_t *end)
{
    g_autofree char *why =
        g_strdup_printf(end->si_code == CLD_EXITED ? "the program ended with status %d"
                                                   : "the program was ended by signal %d",
                        end->si_status);

    read_rest(program->remarks);
    log_remarks(program, true);
    read_rest(program->output);
    evbuffer_add(bufferevent_get_input(program->output), "\n", 1);
    on_output(program->output, program);
    discard(program, why, nullptr);
    waitpid(program->pid, nullptr, 0);
    g_clear_pointer(&program->input, bufferevent_free);
    bufferevent_free(program->output);
    bufferevent_free(program->remarks);
    g_queue_remove(&programs, program);
    g_free(program);
    dispatch_soon();
}

static void reap(evutil_socket_t signal, short events, void *arg)
{
    for (GList *link = programs.head, *next; link; link = next) {
        struct program *program = link->data;
        siginfo_t end = {};

        next = link->next;
        if (waitid(P_PID, (id_t)program->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid)
            bury(program, &end);
    }
}

static void before_exec(void *arg)
{
    setpgid(0, 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(const struct job_config *config, pid_t *pid, int pipes[3], GError **error)
{
    g_auto(GStrv) words = nullptr, extra = text_assignments(or_else(config->env, ""));
    g_auto(GStrv) environment =
        g_strdupv((char *[]){"PATH=" PROGRAM_PATH, "LANG=C.UTF-8", nullptr});

    for (char **variable = extra; variable && *variable; variable++) {
        g_auto(GStrv) halves = g_strsplit(*variable, "=", 2);

        environment = g_environ_setenv(environment, halves[0], halves[1], TRUE);
    }
    return g_shell_parse_argv(config->exec, nullptr, &words, error) &&
           g_spawn_async_with_pipes(
               "/", words, environment,
               G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_CLOEXEC_PIPES,
               before_exec, nullptr, pid, &pipes[0], &pipes[1], &pipes[2], error);
}

static struct bufferevent *watch_pipe(int fd, bufferevent_data_cb on_read, struct program *program)
{
    struct bufferevent *pipe = bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);

    evutil_make_socket_nonblocking(fd);
    bufferevent_setcb(pipe, on_read, nullptr, nullptr, program);
    if (on_read)
        bufferevent_enable(pipe, EV_READ);
    return pipe;
}

static struct program *program_start(struct service *service, GError **error)
{
    static struct event child_ended;
    struct program *program;
    int pipes[3];
    pid_t pid;

    if (!event_initialized(&child_ended)) {
        evsignal_assign(&child_ended, loop_base(), SIGCHLD, reap, nullptr);
        evsignal_add(&child_ended, nullptr);
    }
    if (!spawn(service->type->config, &pid, pipes, error))
        return nullptr;
    program = g_new(struct program, 1);
    *program = (struct program){service, pid, watch_pipe(pipes[0], nullptr, program),
                                watch_pipe(pipes[1], on_output, program),
                                watch_pipe(pipes[2], on_remarks, program)};
    timer_init(&program->deadline, on_deadline, program);
    g_queue_push_tail(&programs, program);
    log_event(LOG_INFO, "program_started", PROGRAM_FIELDS(program));
    return program;
}

void program_call(struct task *task)
{
    struct service *service = task->type->service;
    struct program *program = g_queue_pop_head(&service->idle_programs);
    const char *line = json_text(task->contract);
    g_autoptr(GError) error = nullptr;

    if (!program && !(program = program_start(service, &error))) {
        service_away(task, &(struct setback){HEALTH_REFUSED, error->message});
        return;
    }
    program->task = task;
    task->call = program;
    program->sent = strlen(line) + 1;
    bufferevent_write(program->input, line, program->sent - 1);
    bufferevent_write(program->input, "\n", 1);
    timer_start(&program->deadline, task->type->config->timeout);
}

bool programs_dismiss(void)
{
    for (const GList *link = programs.head; link; link = link->next) {
        struct program *program = link->data;

        if (program->input && !program->is_discarded)
            timer_start(&program->deadline, TIME_TO_END);
        g_clear_pointer(&program->input, bufferevent_free);
    }
    return programs.length == 0;
}
