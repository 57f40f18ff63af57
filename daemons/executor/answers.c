#include "daemons/executor/answers.h"

#include "common/base/text.h"
#include "common/child/child.h"
#include "daemons/executor/dispatch.h"

#include <stdlib.h>

#define BATCH 1000
#define LONGEST_WAIT 250
#define MOST_WAITING 20000
#define LONGEST_RUN 256 /* a longer one would be stored out of line */

static GPtrArray *waiting;
static struct timer timer;
static struct pg_session *session;
static unsigned writing; /* how many, from the first */

static void on_wait_over(void *arg)
{
    dispatch_soon();
}

void answers_init(void)
{
    waiting = g_ptr_array_new_with_free_func(g_free);
    timer_init(&timer, on_wait_over, nullptr);
}

int64_t answers_new_receipt(void)
{
    static int64_t last;

    if (!last)
        last = (int64_t)g_random_int() << 30 | g_random_int() >> 2;
    return ++last;
}

void answers_add(const struct answer *answer)
{
    if (waiting->len >= MOST_WAITING)
        return;
    if (waiting->len == writing)
        timer_start(&timer, LONGEST_WAIT);
    g_ptr_array_add(waiting, message_copy(MESSAGE_ANSWER, answer));
}

static void on_recorded(void *arg, const struct pg_reply *reply)
{
    /* A batch that the database refused is dropped, lest it be tried for ever. */
    if (reply->status != PG_LOST) {
        g_ptr_array_remove_range(waiting, 0, writing);
        writing = 0;
    }
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

static int by_receipt(const void *a, const void *b)
{
    int64_t first = (*(struct answer *const *)a)->receipt,
            second = (*(struct answer *const *)b)->receipt;

    return (first > second) - (first < second);
}

static void write_receipts(int64_t now)
{
    static struct pg_statement statement = {"select lockstep.record_receipts($1)"};
    g_autofree struct answer **sorted = g_memdup2(waiting->pdata, writing * sizeof *waiting->pdata);
    g_autoptr(json_object) runs = json_object_new_array();
    json_object *ages = nullptr;

    qsort(sorted, writing, sizeof *waiting->pdata, by_receipt);
    for (unsigned i = 0; i < writing; i++) {
        if (!sorted[i]->receipt)
            continue;
        if (!ages || sorted[i]->receipt != sorted[i - 1]->receipt + 1 ||
            json_length(ages) == LONGEST_RUN) {
            json_object *run = json_append_object(runs);

            json_set_integer(run, "first", sorted[i]->receipt);
            json_object_object_add(run, "ages", ages = json_object_new_array());
        }
        json_object_array_add(ages,
                              json_object_new_int64(MIN(now - sorted[i]->heard_at, INT32_MAX)));
    }
    if (ages)
        pg_execute(session, &statement, 1, (const char *[]){json_text(runs)});
}

static void write_batch(void)
{
    static struct pg_statement statement = {"select lockstep.record_answers($1, $2, $3, $4, $5)"};
    g_autoptr(GString) engines = g_string_new(nullptr), ids = g_string_new(nullptr);
    g_autoptr(GString) answers = g_string_new(nullptr), details = g_string_new(nullptr);
    g_autoptr(GString) ages = g_string_new(nullptr);
    int64_t now = g_get_monotonic_time();

    for (unsigned i = 0; i < writing; i++) {
        const struct answer *answer = waiting->pdata[i];

        if (answer->receipt)
            continue;
        pg_array_append(engines, answer->engine);
        pg_array_append(ids, answer->job_id);
        pg_array_append(answers, answer->answer);
        pg_array_append(details, answer->detail);
        pg_array_append(ages, NUMBER(now - answer->heard_at));
    }
    pg_begin_read_committed(session);
    write_receipts(now);
    if (ids->len > 0)
        pg_execute(session, &statement, 5,
                   (const char *[]){engines->str, ids->str, answers->str, details->str, ages->str});
    pg_commit(session, PG_DEADLINE, on_recorded, nullptr);
}

bool answers_start(void)
{
    if (session || waiting->len == 0 ||
        (waiting->len < BATCH && timer_running(&timer) && !child_draining()))
        return false;
    /* One that may have been stored goes again as it was: runs that overlap hide receipts. */
    if (writing == 0)
        writing = MIN(waiting->len, BATCH);
    session = pg_pool_take(executor.pool);
    write_batch();
    return true;
}

bool answers_pending(void)
{
    return waiting->len > 0;
}
