#include "daemons/supervisor/crew.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "daemons/supervisor/exposition.h"

#define FIRST_RESTART 100
#define LONGEST_RESTART (30 * SECOND)

/* A child that did start is soon tried again, however often it dies. */
#define LONGEST_RESTART_AFTER_RUNNING (2 * SECOND)
#define HEALTHY_SPELL (10 * SECOND)

#define CANDIDATE_PING 20

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable. */
#define EACH_POST(post) for (struct post *post = crew.posts; post < crew.posts + ROLE_COUNT; post++)

struct crew crew;

static callback *on_changed;
static struct timer drain_deadline;

static struct {
    struct config *config;
    struct ports *ports;
    void (*done)(const char *problem);
    struct timer ping;
} replacement;

static enum role role_of(const struct post *post)
{
    return (enum role)(post - crew.posts);
}

static void tell_paused(void)
{
    const struct process *poller = crew.posts[ROLE_POLLER].process;

    if (poller)
        channel_send(poller->channel, MESSAGE_PAUSED, &(struct document){json_text(crew.paused)});
}

/* With the executor. A poller fetches nothing before that, and by then knows what is paused. */
static void connect_role(enum role role)
{
    struct process *process = crew.posts[role].process;
    struct process *executor = crew.posts[ROLE_EXECUTOR].process;

    if (!process || !executor || !process->running || !executor->running || crew.stopping)
        return;
    tell_paused();
    channel_flush(process->channel);
    process_connect(process, executor);
}

static void connect_newcomer(enum role role)
{
    if (role == ROLE_POLLER || role == ROLE_EXECUTOR)
        connect_role(ROLE_POLLER);
    if (role == ROLE_INBOX || role == ROLE_EXECUTOR)
        connect_role(ROLE_INBOX);
}

static void restart_later(struct post *post, bool had_run)
{
    int64_t delay = backoff_delay(
        FIRST_RESTART, had_run ? LONGEST_RESTART_AFTER_RUNNING : LONGEST_RESTART, ++post->failures);

    post->restarts++;
    exposition_count(METRIC_RESTARTS, role_name(role_of(post)), 1);
    log_event(LOG_WARNING, "child_restarting", "role", role_name(role_of(post)), "delay_ms",
              NUMBER(delay));
    timer_start(&post->restart, delay);
}

static void fill_post(void *arg)
{
    struct post *post = arg;

    post->process = process_start(role_of(post), crew.config, crew.ports->fds[PORT_INBOX]);
    if (!post->process)
        restart_later(post, false);
}

static void end_replacement(const char *problem)
{
    EACH_POST (post) {
        if (post->candidate)
            process_drain(g_steal_pointer(&post->candidate));
    }
    timer_stop(&replacement.ping);
    g_clear_pointer(&replacement.config, config_free);
    g_clear_pointer(&replacement.ports, ports_free);
    replacement.done(problem);
}

static void install_candidates(void)
{
    ports_free(crew.ports);
    crew.ports = g_steal_pointer(&replacement.ports);
    config_free(crew.config);
    crew.config = g_steal_pointer(&replacement.config);
    log_set_level(config_log_priority(crew.config));
    EACH_POST (post) {
        if (post->process)
            process_drain(post->process);
        timer_stop(&post->restart);
        post->process = g_steal_pointer(&post->candidate);
        post->failures = 0;
    }
    if (crew.all_paused)
        crew_pause(nullptr, true);
    connect_newcomer(ROLE_EXECUTOR);
    end_replacement(nullptr);
}

/* Waiting for the executor's first word from the database keeps /readyz steady. */
static bool candidates_ready(void)
{
    if (!replacement.config)
        return false;
    EACH_POST (post) {
        if (!config_needs(replacement.config, role_of(post)))
            continue;
        if (!post->candidate || !post->candidate->running ||
            same(json_string(json_member(post->candidate->state, "database"), "state"),
                 "connecting"))
            return false;
    }
    return true;
}

static void on_reported(struct process *process, bool first)
{
    if (first && crew.posts[process->role].process == process)
        connect_newcomer(process->role);
    if (candidates_ready())
        install_candidates();
    on_changed(nullptr);
}

static void on_ended(struct process *process)
{
    struct post *post = &crew.posts[process->role];

    if (post->candidate == process) {
        post->candidate = nullptr;
        end_replacement("a new child ended at its start; see the log");
    }
    if (post->process == process) {
        post->process = nullptr;
        crew.misconfigured |= process->misconfigured;
        if (loop_now() - process->started_at > HEALTHY_SPELL)
            post->failures = 0;
        if (!crew.stopping)
            restart_later(post, process->running);
    }
    crew.stopped = crew.stopping && processes->len == 0;
    on_changed(nullptr);
}

static void ping_candidates(void *arg)
{
    EACH_POST (post) {
        if (post->candidate)
            channel_send(post->candidate->channel, MESSAGE_PING, &(struct ping){});
    }
    timer_start(&replacement.ping, CANDIDATE_PING);
}

void crew_replace(struct config *config, struct ports *ports, void (*done)(const char *problem))
{
    replacement.config = config;
    replacement.ports = ports;
    replacement.done = done;
    EACH_POST (post) {
        if (!config_needs(config, role_of(post)))
            continue;
        post->candidate = process_start(role_of(post), config, ports->fds[PORT_INBOX]);
        if (!post->candidate) {
            end_replacement("a new child could not be started; see the log");
            return;
        }
    }
    timer_start(&replacement.ping, CANDIDATE_PING);
}

void crew_pause(const char *type, bool paused)
{
    const struct job_config *job;

    ARRAY_EACH (job, crew.config->jobs) {
        if (!type || same(type, job->name))
            json_set_flag(crew.paused, job->name, paused);
    }
    if (!type || !paused)
        crew.all_paused = paused;
    tell_paused();
}

static void end_all(void *arg)
{
    struct process *process;

    log_event(LOG_WARNING, "drain_cut_short", "reason",
              "unfinished jobs come again when their locks run out");
    ARRAY_EACH (process, processes)
        process_kill(process);
}

void crew_stop(void)
{
    if (crew.stopping) {
        end_all(nullptr);
        return;
    }
    crew.stopping = true;
    if (replacement.config)
        end_replacement("lockstepd is stopping");
    EACH_POST (post) {
        timer_stop(&post->restart);
        if (post->process)
            process_drain(post->process);
    }
    timer_start(&drain_deadline, crew.config->service.drain_timeout);
    crew.stopped = processes->len == 0;
}

bool crew_healthy(void)
{
    EACH_POST (post) {
        if (config_needs(crew.config, role_of(post)) && (!post->process || !post->process->running))
            return false;
    }
    return true;
}

void crew_start(struct config *config, struct ports *ports, callback *changed)
{
    crew.config = config;
    crew.ports = ports;
    crew.paused = json_object_new_object();
    on_changed = changed;
    processes_init(on_reported, on_ended);
    timer_init(&drain_deadline, end_all, nullptr);
    timer_init(&replacement.ping, ping_candidates, nullptr);
    EACH_POST (post) {
        timer_init(&post->restart, fill_post, post);
        if (!config_needs(config, role_of(post)))
            continue;
        exposition_count(METRIC_RESTARTS, role_name(role_of(post)), 0);
        fill_post(post);
    }
}
