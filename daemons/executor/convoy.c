#include "daemons/executor/convoy.h"

#include "common/handler/fault.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/run.h"

#define MOST_MEMBERS 16

/* What a convoy may be expected to take, since its first outcome waits for its last. */
#define SPAN_MS 16.0

/* A member that takes longer holds up the others, so it is rolled back and runs by itself. */
#define PATIENCE 500

struct convoy {
    struct pg_session *session;
    unsigned count;
    struct task *members[MOST_MEMBERS];
};

static unsigned members_wanted(const struct job_type *type)
{
    /* The other connections get their share of the queue. */
    double share = 1 + (double)type->queue.length / (double)type_slots(type) / 2;

    if (type->pace == 0 || type->config->use == USE_COMMAND || type->config->timeout <= PATIENCE ||
        type->has_deferred || type_room_outside(type) < INT32_MAX ||
        type->breaker.state != BREAKER_CLOSED)
        return 1;
    return (unsigned)MIN(MIN(share, SPAN_MS / type->pace), MOST_MEMBERS);
}

static bool take_on(struct convoy *convoy, struct task *task)
{
    static struct pg_statement limit = {"set local statement_timeout = " G_STRINGIFY(PATIENCE)};
    struct call call = {.limit = G_STRINGIFY(PATIENCE) "ms"};
    bool bound = task && run_bind_plain(task, &call);

    if (bound) {
        pg_begin_next(convoy->session);
        pg_execute(convoy->session, &limit, 0, nullptr);
        run_add_statement(task, &call, convoy->session);
        convoy->members[convoy->count++] = task;
    }
    call_clear(&call);
    return bound;
}

static void on_ended(void *arg, const struct pg_reply *reply)
{
    g_autofree struct convoy *convoy = arg;
    unsigned last_run = reply->earlier ? reply->earlier->len : 0;
    struct task *last = convoy->members[last_run];
    double took = (double)(g_get_monotonic_time() - convoy->members[0]->started_us) / 1000;
    double each = took / (last_run + 1);

    for (unsigned i = convoy->count - 1; i > last_run; i--) {
        if (reply->status == PG_LOST)
            run_note_lost(convoy->members[i], convoy->session);
        dispatch_again(convoy->members[i]);
    }
    for (unsigned i = 0; i < last_run; i++)
        run_conclude(convoy->members[i], &(struct pg_reply){PG_COMMITTED, reply->earlier->pdata[i]},
                     each);
    last->session = convoy->session;
    /* A handler may have caught the timeout and raised something else. */
    if (reply->status == PG_FAILED &&
        (took >= PATIENCE || same(pg_sqlstate(reply->result), SQLSTATE_TIMEOUT))) {
        type_observe(last->type, PATIENCE);
        run_again(last);
    } else {
        run_conclude(last, reply, each);
    }
}

bool convoy_start(struct task *first)
{
    GQueue *queue = &first->type->queue;
    unsigned wanted = members_wanted(first->type);
    struct convoy convoy = {first->session};

    if (wanted < 2 || !pg_session_is_direct(first->session) || !take_on(&convoy, first))
        return false;
    /* It is not one member's to cancel. */
    first->session = nullptr;
    while (convoy.count < wanted && take_on(&convoy, g_queue_peek_head(queue)))
        g_queue_pop_head(queue);
    pg_commit(convoy.session, (int64_t)convoy.count * PATIENCE + PG_DEADLINE, on_ended,
              g_memdup2(&convoy, sizeof convoy));
    return true;
}
