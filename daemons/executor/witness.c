#include "daemons/executor/witness.h"

#include "common/base/log.h"

static struct commit {
    char *engine, *job_id;
    int64_t at;
} commits[16];

static size_t next;
static bool due;
static struct pg_session *session;

void witness_note(const struct job *job)
{
    struct commit *commit = &commits[next++ % G_N_ELEMENTS(commits)];

    replace_text(&commit->engine, job->engine);
    replace_text(&commit->job_id, job->id);
    commit->at = loop_now();
}

void witness_new_session(void *arg)
{
    due = next > 0;
}

static void on_looked(void *arg, const struct pg_reply *reply)
{
    const char *lost = reply->status == PG_COMMITTED ? pg_value(reply->result, 0, 0) : nullptr;

    if (lost) {
        log_event(LOG_ERR, "commits_lost", "job", lost);
        for (size_t i = 0; i < G_N_ELEMENTS(commits); i++)
            g_clear_pointer(&commits[i].job_id, g_free);
    }
    pg_pool_give(executor.pool, g_steal_pointer(&session));
}

bool witness_start(void)
{
    static struct pg_statement statement = {"select lockstep.check_commits($1)"};
    g_autoptr(json_object) jobs = nullptr;

    if (!due || session)
        return false;
    due = false;
    jobs = json_object_new_array();
    for (const struct commit *commit = commits; commit < commits + G_N_ELEMENTS(commits);
         commit++) {
        json_object *job;

        if (!commit->job_id || loop_now() - commit->at > executor.config->reconciler.retention / 2)
            continue;
        job = json_append_object(jobs);
        json_set_string(job, "engine", commit->engine);
        json_set_string(job, "id", commit->job_id);
    }
    session = pg_pool_take(executor.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 1, (const char *[]){json_text(jobs)});
    pg_commit(session, PG_DEADLINE, on_looked, nullptr);
    return true;
}
