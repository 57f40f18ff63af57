#include "daemons/executor/vetting.h"

#include "common/base/text.h"

#define SMALLEST_BATCH 12
#define RELIED_ON SECOND

static int64_t arrivals[1024];
static size_t arrived;
static struct pg_session *session;
static bool abandoned;

void vetting_add(int64_t ticket)
{
    if (arrived < G_N_ELEMENTS(arrivals))
        arrivals[arrived++] = ticket;
}

static void on_vetted(void *arg, const struct pg_reply *reply)
{
    for (int row = 0; reply->status == PG_COMMITTED && !abandoned && row < PQntuples(reply->result);
         row++) {
        struct task *task = task_find(pg_integer(reply->result, row, 0));

        if (task && !task->has_run)
            task->new_until = loop_now() + RELIED_ON;
    }
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

static bool is_worth_vetting(const struct task *task)
{
    return task && !task->has_run && !task->type->config->idempotency_key &&
           task->type->config->kind != HANDLER_DISPATCH;
}

static void look_up(void)
{
    static struct pg_statement statement = {"select * from lockstep.new_jobs($1, $2)"};
    g_autoptr(GString) tickets = g_string_new(nullptr), ids = g_string_new(nullptr);

    for (size_t i = 0; i < arrived; i++) {
        pg_array_append(tickets, NUMBER(arrivals[i]));
        pg_array_append(ids, task_find(arrivals[i])->job->id);
    }
    arrived = 0;
    abandoned = false;
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 2, (const char *[]){tickets->str, ids->str});
    pg_commit(session, PG_DEADLINE, on_vetted, nullptr);
}

bool vetting_start(void)
{
    size_t kept = 0;

    if (session || arrived < SMALLEST_BATCH)
        return false;
    for (size_t i = 0; i < arrived; i++) {
        if (is_worth_vetting(task_find(arrivals[i])))
            arrivals[kept++] = arrivals[i];
    }
    arrived = kept;
    if (arrived >= SMALLEST_BATCH)
        look_up();
    return session != nullptr;
}

void vetting_abandon(void)
{
    arrived = 0;
    abandoned = true;
}
