#include "daemons/executor/flush.h"

#include "daemons/executor/dispatch.h"

static GQueue waiting, flushing;
static struct pg_session *session;

void flush_add(struct task *task)
{
    g_queue_push_tail(&waiting, task);
}

static void on_flushed(void *arg, const struct pg_reply *reply)
{
    struct task *task;

    if (reply->status == PG_FAILED)
        pg_pool_distrust(executor.pool, reply->result);
    pg_pool_give(executor.pool, g_steal_pointer(&session));
    for (int row = 0; (task = g_queue_pop_head(&flushing)); row++) {
        if (reply->status == PG_COMMITTED && pg_value(reply->result, row, RECORD_OUTCOME))
            task_report_stored(task, reply->result, row, RESULT_COMMITTED);
        else
            dispatch_again(task);
    }
}

bool flush_start(void)
{
    static struct pg_statement statement = {"select * from lockstep.flush_jobs($1, $2)"};
    g_autoptr(GString) engines = nullptr, ids = nullptr;

    if (session || waiting.length == 0)
        return false;
    flushing = waiting;
    g_queue_init(&waiting);
    engines = g_string_new(nullptr);
    ids = g_string_new(nullptr);
    for (const GList *link = flushing.head; link; link = link->next) {
        const struct task *task = link->data;

        pg_array_append(engines, task->job->engine);
        pg_array_append(ids, task->job->id);
    }
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 2, (const char *[]){engines->str, ids->str});
    pg_commit(session, PG_DEADLINE, on_flushed, nullptr);
    return true;
}

void flush_abandon(void)
{
    struct task *task;

    while ((task = g_queue_pop_head(&waiting)))
        dispatch_again(task);
}
