#include "daemons/reconciler/plan.h"

#include "common/engine/observations.h"
#include "daemons/reconciler/reconciler.h"

/* Each place that names a function gets one statement, prepared once. */
#define STEP(function)                                                                             \
    __extension__({                                                                                \
        static struct pg_statement step = {"select lockstep." #function "($1, $2, $3)"};           \
        &step;                                                                                     \
    })

struct pg_statement check_statement = {"select lockstep.run_check($1, $2, $3)"};

static struct task *task_new(struct pg_statement *step, const char *title, const char *name)
{
    struct task *task = g_new(struct task, 1);

    *task = (struct task){step, json_object_new_object(), g_strjoin(" ", title, name, nullptr)};
    return task;
}

void task_free(void *task)
{
    json_object_put(((struct task *)task)->arguments);
    g_free(((struct task *)task)->title);
    g_free(task);
}

static struct task *question_new(struct pg_statement *step, struct engine *engine)
{
    struct task *task = task_new(step, "engine", engine->config->name);

    task->engine = engine;
    json_set_string(task->arguments, "engine", engine->config->name);
    json_set_flag(task->arguments, "lags", engine->dialect->observations->lags);
    return task;
}

static void add_targets(GQueue *tasks, json_object *facts, struct engine *engine, const char *name)
{
    g_autofree char *target = g_strconcat("engine:", name, nullptr);
    struct task *task;

    if (reconciler_engine(name) != engine || json_member(json_member(facts, "targets"), target))
        return;
    json_set_string(json_member(facts, "targets"), target, engine->config->name);
    if (!engine->dialect->observations->correlations)
        return;
    task = question_new(STEP(follow_messages), engine);
    json_set_string(task->arguments, "target", target);
    g_queue_push_tail(tasks, task);
}

/* Instances come early: they show whether the engine's view is fit to judge the rest by. */
static void add_engine(GQueue *tasks, json_object *facts, struct engine *engine)
{
    g_queue_push_tail(tasks, question_new(nullptr, engine));
    g_queue_push_tail(tasks, question_new(STEP(observe_instances), engine));
    g_queue_push_tail(tasks, question_new(STEP(follow_jobs), engine));
    add_targets(tasks, facts, engine, engine->config->name);
    add_targets(tasks, facts, engine, DEFAULT_ENGINE);
}

static struct task *add_rule(GQueue *tasks, json_object *facts, struct task *task, const char *part)
{
    g_autofree char *rule = g_strjoin(": ", task->title, part, nullptr);

    json_set_string(task->arguments, "rule", rule);
    json_set_flag(json_section(facts, "unfinished"), rule, true);
    g_queue_push_tail(tasks, task);
    return task;
}

static void add_rows(GQueue *tasks, json_object *facts, const struct process_config *process,
                     struct pg_statement *step, const char *list, char **statuses)
{
    struct task *task;

    if (!statuses)
        return;
    task = add_rule(tasks, facts, task_new(step, "process", process->name), list);
    task->needs_all_engines = true;
    json_set_string(task->arguments, "process", process->name);
    json_set_string(task->arguments, "table", process->table);
    json_set_string(task->arguments, "id_column", process->id_column);
    json_set_string(task->arguments, "status_column", process->status_column);
    json_set_strings(task->arguments, "statuses", statuses);
}

static void add_check(GQueue *tasks, json_object *facts, const struct check_config *check)
{
    struct task *task =
        add_rule(tasks, facts, task_new(STEP(note_check), "check", check->name), nullptr);

    task->runs_check = true;
    json_set_string(task->arguments, "check", check->name);
    json_set_string(task->arguments, "sql", check->sql);
    json_set_string(task->arguments, "severity", severity_names[check->severity]);
    json_set_string(task->arguments, "next_step", check->next_step);
}

static void add_rules(GQueue *tasks, json_object *facts)
{
    const struct process_config *process;
    const struct check_config *check;

    add_rule(tasks, facts, task_new(STEP(find_stuck_events), "outbox", nullptr), "queue");
    add_rule(tasks, facts, task_new(STEP(find_undelivered_events), "outbox", nullptr), "history");
    add_rule(tasks, facts, task_new(STEP(find_stuck_arrivals), "inbox", nullptr), nullptr);
    add_rule(tasks, facts, task_new(STEP(find_odd_jobs), "jobs", nullptr), nullptr);
    add_rule(tasks, facts, task_new(STEP(find_losses), "losses", nullptr), nullptr);
    add_rule(tasks, facts, task_new(STEP(find_odd_starts), "starts", nullptr), nullptr)
        ->needs_all_engines = true;
    ARRAY_EACH (process, reconciler.config->processes) {
        json_set_flag(json_member(facts, "processes"), process->name, true);
        add_rows(tasks, facts, process, STEP(find_running_rows), "running", process->running);
        add_rows(tasks, facts, process, STEP(find_finished_rows), "finished", process->finished);
    }
    ARRAY_EACH (check, reconciler.config->checks)
        add_check(tasks, facts, check);
}

void plan_pass(GQueue *tasks, json_object *facts)
{
    const struct reconciler_config *settings = &reconciler.config->reconciler;
    struct engine *engine;

    json_set_integer(facts, "interval", settings->interval);
    json_set_integer(facts, "grace", settings->grace);
    json_set_integer(facts, "retention", settings->retention);
    json_set_integer(facts, "audit_retention", settings->audit_retention);
    json_set_string(facts, "source", settings->on_finding ? FINDINGS_SOURCE : nullptr);
    json_section(facts, "targets");
    json_section(facts, "processes");

    g_queue_push_tail(tasks, task_new(STEP(sweep), "retention", nullptr));
    ARRAY_EACH (engine, reconciler.engines)
        add_engine(tasks, facts, engine);
    g_queue_push_tail(tasks, task_new(STEP(choose_listings), "listings", nullptr));
    ARRAY_EACH (engine, reconciler.engines)
        g_queue_push_tail(tasks, question_new(STEP(follow_starts), engine));
    add_rules(tasks, facts);
    g_queue_push_tail(tasks, task_new(STEP(close_findings), "findings", nullptr));
    g_queue_push_tail(tasks, task_new(STEP(open_findings), "findings", nullptr));
    g_queue_push_tail(tasks, task_new(STEP(end_pass), "findings", nullptr));
}

void plan_listing(GQueue *tasks, const char *process)
{
    struct engine *engine;

    ARRAY_EACH (engine, reconciler.engines) {
        struct task *task = question_new(STEP(list_instances), engine);

        json_set_string(task->arguments, "process", process);
        g_queue_push_head(tasks, task);
    }
}
