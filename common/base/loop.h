/* The process's one event loop, its clock and its timers. */
#pragma once

#include "common/base/base.h"

#include <event2/event.h>
#include <event2/event_struct.h>

typedef void callback(void *arg);

struct event_base *loop_base(void);

/* Runs the loop until *done, writing the log out before each wait. */
void loop_run_until(const bool *done);

/* The monotonic clock that timers follow. It ticks every few milliseconds. */
int64_t loop_now(void);

/* Runs work(arg) on a thread, then done(arg) on the loop. For library calls that block. */
void loop_offload(callback *work, callback *done, void *arg);

/* Lives inside its owner, who stops it before going away. */
struct timer {
    struct event event;
    callback *fire;
    void *arg;
};

void timer_init(struct timer *timer, callback *fire, void *arg);
void timer_start(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);

/* Fires once after the callbacks now due, however often it is asked: the way to batch work. */
void timer_soon(struct timer *timer);
