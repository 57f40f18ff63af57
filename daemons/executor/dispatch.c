#include "daemons/executor/dispatch.h"

#include "common/child/child.h"
#include "daemons/executor/answers.h"
#include "daemons/executor/catalog.h"
#include "daemons/executor/convoy.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/events.h"
#include "daemons/executor/flush.h"
#include "daemons/executor/links.h"
#include "daemons/executor/programs.h"
#include "daemons/executor/run.h"
#include "daemons/executor/service.h"
#include "daemons/executor/vetting.h"
#include "daemons/executor/witness.h"

/* One death may be anybody's doing. A job that has seen two runs alone, to find out. */
#define SUSPECT_DEATHS 2

#define SLOW_MS 100

static GQueue turns; /* the types with jobs in their queue */
static GQueue suspects;
static int64_t running, types_running;
static bool running_alone;
static struct timer timer;

/* A job that was in flight at a death stays through an outage, or its count would be lost. */
static bool must_return(const struct task *task)
{
    const struct job_type *type = task->type;

    /* Work that was done elsewhere is recorded if it can be, or it would be asked for again. */
    if (task->result && !task->cancelled)
        return type->problem || type->breaker.state == BREAKER_OPEN ||
               (child_draining() && pg_pool_down(executor.pool));
    if (task->orphaned || task->cancelled || (child_draining() && type->config->use != USE_COMMAND))
        return true;
    if (type_refuses(type))
        return task->job->deaths == 0 || type->config->use != USE_JOB ||
               !pg_pool_down(executor.pool);
    if (!type->signature || type->config->use != USE_JOB || task->job->resumed)
        return false;
    /* It would use up the credit that the other routes need. */
    if (type->config->route && type_room_outside(type) == 0)
        return true;
    return !same(task->job->fetched_for, type->origin->fingerprint);
}

bool dispatch_turns_away(struct task *task)
{
    if (!must_return(task))
        return false;
    task_turn_away(task);
    return true;
}

static void enqueue(struct task *task, void (*push)(GQueue *, void *))
{
    struct job_type *type = task->type;

    if (dispatch_turns_away(task))
        return;
    if (task->job->deaths >= SUSPECT_DEATHS) {
        push(&suspects, task);
    } else {
        push(&type->queue, task);
        if (!type->has_turn)
            g_queue_push_tail(&turns, type);
        type->has_turn = true;
    }
    dispatch_soon();
}

void dispatch_add(struct task *task)
{
    /* Ahead of those that wait for it to make room. */
    enqueue(task, task->job->resumed ? g_queue_push_head : g_queue_push_tail);
}

void dispatch_again(struct task *task)
{
    enqueue(task, g_queue_push_head);
}

static void sift(GQueue *queue)
{
    for (GList *link = queue->head, *next; link; link = next) {
        struct task *task = link->data;

        next = link->next;
        if (must_return(task)) {
            g_queue_delete_link(queue, link);
            task_turn_away(task);
        }
    }
}

void dispatch_review(struct job_type *type)
{
    /* The credit goes first, or the poller would fetch the returned jobs again. */
    type_tell_credit(type);
    sift(&type->queue);
    if (type->service)
        sift(&type->service->waiting);
    sift(&suspects);
    dispatch_soon();
}

void dispatch_review_all(void)
{
    struct job_type *type;

    ARRAY_EACH (type, executor.types)
        dispatch_review(type);
    dispatch_soon();
}

/* A type that is running leaves the last connections to those that are not. */
static bool may_start(const struct job_type *type)
{
    const struct task *next = type->queue.head->data;
    int64_t resting = executor.types->len - types_running;
    bool slow = type->pace == 0 || type->pace > SLOW_MS;
    int64_t spare = slow ? MAX(executor.config->database.pool / 4, 1) : 1;

    if (!type->signature || type->running >= type_slots(type))
        return false;
    if (!next->job->resumed && !next->result && type->running >= type_room_outside(type))
        return false;
    return type->running == 0 || pg_pool_idle(executor.pool) > MIN(resting, spare);
}

static struct task *next_task(void)
{
    struct task *suspect = g_queue_peek_head(&suspects);

    if (running_alone)
        return nullptr;
    if (suspect)
        return running == 0 && suspect->type->signature ? g_queue_pop_head(&suspects) : nullptr;
    for (unsigned left = turns.length; left > 0; left--) {
        struct job_type *type = g_queue_pop_head(&turns);

        type->has_turn = type->queue.length > 0;
        if (!type->has_turn)
            continue;
        g_queue_push_tail(&turns, type);
        if (may_start(type))
            return g_queue_pop_head(&type->queue);
    }
    return nullptr;
}

static bool start_job(void)
{
    struct task *task = next_task();

    if (!task)
        return false;
    running++;
    types_running += task->type->running++ == 0;
    running_alone = task->alone = task->job->deaths >= SUSPECT_DEATHS;
    task->session = pg_pool_take(executor.pool);
    if (!convoy_start(task))
        run_start(task);
    return true;
}

void dispatch_release(struct task *task)
{
    if (!task->session)
        return;
    running--;
    types_running -= --task->type->running == 0;
    running_alone = false;
    pg_pool_give(executor.pool, g_steal_pointer(&task->session));
}

static bool drained(void)
{
    /* The others leave first, once they have passed on the last answers and commands. */
    return child_draining() && !child_peer(ROLE_POLLER) && !child_peer(ROLE_INBOX) &&
           tasks_count() == 0 && (!answers_pending() || !pg_pool_up(executor.pool));
}

static void dispatch(void *arg)
{
    if (pg_pool_down(executor.pool))
        flush_abandon();
    if (pg_pool_down(executor.pool) || child_draining())
        links_abandon();
    while (pg_pool_idle(executor.pool) > 0 &&
           (witness_start() || flush_start() || answers_start() || catalog_start() ||
            links_start() || events_start() || deferrals_start() || vetting_start() || start_job()))
        continue;
    if (drained() && programs_dismiss())
        child_finish();
}

void dispatch_soon(void)
{
    timer_soon(&timer);
}

void dispatch_init(void)
{
    timer_init(&timer, dispatch, nullptr);
}
