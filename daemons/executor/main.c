/* lockstep-executor: runs the handlers on the connection pool. It never talks to the engine. */
#include "common/base/log.h"
#include "common/child/child.h"
#include "daemons/executor/answers.h"
#include "daemons/executor/catalog.h"
#include "daemons/executor/deferrals.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/events.h"
#include "daemons/executor/links.h"
#include "daemons/executor/routes.h"
#include "daemons/executor/service.h"
#include "daemons/executor/vetting.h"
#include "daemons/executor/witness.h"

#include <sysexits.h>

static void on_pool(void *arg)
{
    static bool was_up, was_down;
    bool up = pg_pool_up(executor.pool), down = pg_pool_down(executor.pool);

    if (up && !was_up)
        catalog_refresh();
    if (up != was_up || down != was_down)
        dispatch_review_all();
    was_up = up;
    was_down = down;
    dispatch_soon();
}

/* It holds for Lockstep's own statements too, so a short one will not do. */
static void preset_timeout(void)
{
    const struct job_config *handler;
    int64_t lead = 0;

    /* The timeout of most handlers, if there is one. */
    ARRAY_EACH (handler, executor.config->handlers) {
        if (handler->timeout < PG_DEADLINE)
            continue;
        if (lead == 0)
            executor.usual_timeout = handler->timeout;
        lead += handler->timeout == executor.usual_timeout ? 1 : -1;
    }
    if (executor.usual_timeout)
        pg_pool_preset(executor.pool,
                       g_strconcat("-c statement_timeout=", NUMBER(executor.usual_timeout),
                                   " -c client_connection_check_interval=" CONNECTION_CHECK,
                                   nullptr));
}

static void start(const struct config *config)
{
    executor.config = config;
    dispatch_init();
    catalog_init();
    answers_init();
    types_create();
    events_init();
    deferrals_init();
    routes_init();
    executor.pool =
        pg_pool_new(config, "lockstep-executor", config->database.pool, on_pool, nullptr);
    pg_pool_on_notification(executor.pool, witness_new_session);
    preset_timeout();
}

static void on_job(void *arg, const union message *message)
{
    struct job_type *type = type_find(USE_JOB, message->job.type);

    if (!type)
        log_fatal(EX_PROTOCOL, "the poller sent a job of the unknown type %s", message->job.type);
    if (message->job.resumed)
        deferrals_note_resumed();
    else
        vetting_add(message->job.ticket);
    (message->job.business_id || message->job.resumed ? dispatch_add : links_add)(
        routes_admit(&message->job, type));
}

static void on_key(void *arg, const union message *message)
{
    links_take_key(task_find(message->key.ticket), message->key.business_key);
}

static void on_cancel(void *arg, const union message *message)
{
    struct task *task = task_find(message->ticket.ticket);

    if (!task || task->cancelled)
        return;
    task->cancelled = true;
    if (task->session)
        pg_cancel(task->session);
    else if (task->call)
        service_cancel(task);
    else
        dispatch_review(task->type);
}

static void on_answer(void *arg, const union message *message)
{
    answers_add(&message->answer);
    dispatch_soon();
}

static void on_unresumed(void *arg, const union message *message)
{
    deferrals_note_unresumed(&message->unresumed);
}

static void poller_left(void)
{
    deferrals_forget_resumes();
    vetting_abandon();
    tasks_orphan(USE_JOB);
    links_abandon();
    dispatch_review_all();
}

static void on_command(void *arg, const union message *message)
{
    struct job_type *type = type_find(USE_COMMAND, message->job.type);

    if (!type)
        log_fatal(EX_PROTOCOL, "the inbox sent the unknown command %s", message->job.type);
    dispatch_add(task_new(&message->job, type));
}

static void on_events(void *arg, const union message *message)
{
    events_look();
}

static void inbox_left(void)
{
    tasks_orphan(USE_COMMAND);
    dispatch_review_all();
}

static void drain(void)
{
    pg_pool_shrink(executor.pool);
    dispatch_review_all();
}

static void describe(json_object *state, bool detailed)
{
    const struct job_type *type;

    pg_pool_describe(executor.pool, json_section(state, "database"));
    if (!detailed)
        return;
    ARRAY_EACH (type, executor.types) {
        bool is_job = type->config->use == USE_JOB && !type->config->route;

        type_describe(type, json_section(json_section(state, is_job ? "jobs" : "handlers"),
                                         is_job ? type->config->name : type->config->title));
    }
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_EXECUTOR,
        .start = start,
        .peers[ROLE_POLLER].handlers.on = {[MESSAGE_JOB] = on_job,
                                           [MESSAGE_CANCEL] = on_cancel,
                                           [MESSAGE_KEY] = on_key,
                                           [MESSAGE_ANSWER] = on_answer,
                                           [MESSAGE_UNRESUMED] = on_unresumed},
        .peers[ROLE_POLLER].joined = types_introduce,
        .peers[ROLE_POLLER].left = poller_left,
        .peers[ROLE_INBOX] = {{.on = {[MESSAGE_JOB] = on_command, [MESSAGE_EVENTS] = on_events}},
                              events_look,
                              inbox_left},
        .drain = drain,
        .describe = describe,
    };

    return child_main(&role);
}
