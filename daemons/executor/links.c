#include "daemons/executor/links.h"

#include "common/base/text.h"
#include "common/child/child.h"
#include "daemons/executor/dispatch.h"

#define LOOK_AGAIN 50
#define FORGET_AFTER (10 * MINUTE)

enum {
    COLUMN_BUSINESS_ID,
    COLUMN_PENDING
};

static GQueue waiting, looking, resting, asking;
static struct pg_session *session;

void links_add(struct task *task)
{
    g_queue_push_tail(&waiting, task);
    dispatch_soon();
}

struct absence {
    int64_t first_seen, last_seen;
};

static gboolean is_forgotten(void *job, void *absence, void *arg)
{
    return loop_now() - ((struct absence *)absence)->last_seen > FORGET_AFTER;
}

/* The time counts from when this process first saw the job, so a restart only makes it longer. */
static bool may_wait(const struct task *task)
{
    static GHashTable *absences;
    static int64_t swept_at;
    char *job = g_strconcat(task->job->engine, " ", task->job->id, nullptr);
    struct absence *absence;

    if (!absences)
        absences = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (loop_now() - swept_at > FORGET_AFTER) {
        g_hash_table_foreach_remove(absences, is_forgotten, nullptr);
        swept_at = loop_now();
    }
    absence = g_hash_table_lookup(absences, job);
    absence = g_memdup2(&(struct absence){absence ? absence->first_seen : loop_now(), loop_now()},
                        sizeof *absence);
    g_hash_table_replace(absences, job, absence);
    return loop_now() - absence->first_seen < task->type->config->business_id_wait ||
           !g_hash_table_remove(absences, job);
}

static void go_on(struct task *task, const char *business_id)
{
    task->job->business_id = task->linked_id = g_strdup(business_id);
    if (!business_id && task->type->config->require_business_id) {
        if (may_wait(task)) {
            task_put_off(task, MIN(PUT_OFF_DELAY, task->type->config->business_id_wait));
            return;
        }
        task->job->problem = "the job has no business id, and require_business_id asks for one";
    }
    dispatch_add(task);
}

static void end_rest(evutil_socket_t fd, short events, void *arg)
{
    while (resting.length > 0)
        links_add(g_queue_pop_head(&resting));
}

static void take_row(struct task *task, const PGresult *rows, int row)
{
    /* Without any row, no instance is linked at all. */
    if (PQntuples(rows) == 0 || pg_value(rows, row, COLUMN_BUSINESS_ID) || task->orphaned) {
        go_on(task, PQntuples(rows) ? pg_value(rows, row, COLUMN_BUSINESS_ID) : nullptr);
    } else if (same(pg_value(rows, row, COLUMN_PENDING), "t")) {
        if (resting.length == 0)
            event_base_once(loop_base(), -1, EV_TIMEOUT, end_rest, nullptr,
                            &(struct timeval){0, LOOK_AGAIN * 1000L});
        g_queue_push_tail(&resting, task);
    } else {
        g_queue_push_tail(&asking, task);
        channel_send(child_peer(ROLE_POLLER), MESSAGE_FIND_KEY,
                     &(struct ticket){task->job->ticket});
    }
}

static void on_looked_up(void *arg, const struct pg_reply *reply)
{
    struct task *task;

    if (reply->status == PG_FAILED)
        pg_pool_distrust(executor.pool, reply->result);
    for (int row = 0; (task = g_queue_pop_head(&looking)); row++) {
        if (reply->status == PG_COMMITTED)
            take_row(task, reply->result, row);
        else
            links_add(task);
    }
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

bool links_start(void)
{
    static struct pg_statement statement = {"select * from lockstep.find_business_ids($1)"};
    g_autoptr(json_object) jobs = nullptr;

    if (session || waiting.length == 0)
        return false;
    looking = waiting;
    g_queue_init(&waiting);
    jobs = json_object_new_array();
    for (const GList *link = looking.head; link; link = link->next) {
        const struct task *task = link->data;
        json_object *job = json_append_object(jobs);

        json_set_string(job, "engine", task->job->engine);
        json_set_string(job, "instance", task->job->instance_id);
        json_set_string(job, "root", task->job->root_id);
        if (g_uuid_string_is_valid(or_else(task->job->start_event, "")))
            json_set_string(job, "event", task->job->start_event);
        json_set_integer(job, "waited", loop_now() - task->came_at);
    }
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 1, (const char *[]){json_text(jobs)});
    pg_commit(session, PG_DEADLINE, on_looked_up, nullptr);
    return true;
}

void links_take_key(struct task *task, const char *key)
{
    if (g_queue_remove(&asking, task))
        go_on(task, key);
}

void links_abandon(void)
{
    while (waiting.length > 0)
        task_return(g_queue_pop_head(&waiting));
    while (asking.length > 0)
        task_return(g_queue_pop_head(&asking));
}
