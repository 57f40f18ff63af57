#include "common/base/loop.h"

#include "common/base/log.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#define BUSY_TURNS 64
#define BUSY_SPAN 32
#define LOG_REST 20

struct offload {
    callback *work;
    callback *done;
    void *arg;
    GThread *thread;
    int finished;
};

struct event_base *loop_base(void)
{
    static struct event_base *base;

    if (!base) {
        struct event_config *config = event_config_new();

        /* With a cached time a timer could fire before loop_now() reaches its deadline. */
        event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_NO_CACHE_TIME);
        base = event_base_new_with_config(config);
        event_config_free(config);
        if (!base)
            log_fatal(EX_OSERR, "cannot create the event loop");
    }
    return base;
}

static void do_nothing(void *arg)
{
}

/* A busy loop does not write the log at each of its turns, but every few milliseconds. */
static void flush_log(void)
{
    static struct timer rest;
    static int64_t turns, counted_at;

    if (!rest.fire)
        timer_init(&rest, do_nothing, nullptr);
    turns++;
    if (timer_running(&rest))
        return;
    log_flush();
    if (turns < BUSY_TURNS)
        return;
    if (loop_now() - counted_at <= BUSY_SPAN)
        timer_start(&rest, LOG_REST);
    turns = 0;
    counted_at = loop_now();
}

void loop_run_until(const bool *done)
{
    while (!*done) {
        flush_log();
        if (event_base_loop(loop_base(), EVLOOP_ONCE) < 0)
            log_fatal(EX_OSERR, "the event loop failed");
    }
    log_flush();
}

int64_t loop_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

static void *offload_thread(void *arg)
{
    struct offload *offload = arg;

    offload->work(offload->arg);
    eventfd_write(offload->finished, 1);
    return nullptr;
}

static void offload_finished(evutil_socket_t fd, short events, void *arg)
{
    struct offload *offload = arg;

    g_thread_join(offload->thread);
    close(fd);
    offload->done(offload->arg);
    g_free(offload);
}

void loop_offload(callback *work, callback *done, void *arg)
{
    struct offload *offload = g_new(struct offload, 1);

    *offload = (struct offload){work, done, arg, nullptr, eventfd(0, EFD_CLOEXEC)};
    if (offload->finished < 0)
        log_fatal(EX_OSERR, "cannot create an eventfd: %s", g_strerror(errno));
    event_base_once(loop_base(), offload->finished, EV_READ, offload_finished, offload, nullptr);
    offload->thread = g_thread_new("offload", offload_thread, offload);
}

static void timer_fired(evutil_socket_t fd, short events, void *arg)
{
    struct timer *timer = arg;

    timer->fire(timer->arg);
}

void timer_init(struct timer *timer, callback *fire, void *arg)
{
    timer->fire = fire;
    timer->arg = arg;
    evtimer_assign(&timer->event, loop_base(), timer_fired, timer);
}

void timer_start(struct timer *timer, int64_t delay)
{
    delay = MAX(delay, 0);
    evtimer_add(&timer->event, (&(struct timeval){delay / SECOND, delay % SECOND * 1000}));
}

void timer_stop(struct timer *timer)
{
    evtimer_del(&timer->event);
}

bool timer_running(const struct timer *timer)
{
    return evtimer_pending(&timer->event, nullptr);
}

void timer_soon(struct timer *timer)
{
    event_active(&timer->event, EV_TIMEOUT, 0);
}
