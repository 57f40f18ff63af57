#include "daemons/reconciler/watch.h"

#include "common/engine/sightings.h"

#define IDS_AT_ONCE 1000
#define MOST_TASK_LOOKUPS 50

/* A costly question may take one part in this many of the time. */
#define SHARE 5
#define LONGEST_REST SECOND

/* In between, tasks are asked for from a little before the newest one seen. */
#define OVERLAP (2 * SECOND)

struct lookup {
    struct watch *watch;
    const char *token;
};

static void (*report)(json_object *sighting);

void watches_init(void (*saw)(json_object *sighting))
{
    report = saw;
}

static void ignore(void *arg)
{
}

struct watch *watch_new(struct engine *engine)
{
    struct watch *watch = g_new0(struct watch, 1);

    watch->engine = engine;
    watch->strings = g_string_chunk_new(4096);
    engine_watch(watch->engine, ignore, nullptr);
    return watch;
}

bool watch_is_free(const struct watch *watch)
{
    return watch->open_questions == 0 && engine_is_up(watch->engine) &&
           engine_admits(watch->engine);
}

static const char *keep(struct watch *watch, const char *text)
{
    return text ? g_string_chunk_insert(watch->strings, text) : nullptr;
}

void watch_add(struct watch *watch, struct waiter waiter)
{
    if (!watch->waiters)
        watch->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    waiter =
        (struct waiter){keep(watch, waiter.token), keep(watch, waiter.instance),
                        keep(watch, waiter.completed_task), waiter.since, keep(watch, waiter.mode)};
    g_array_append_val(watch->waiters, waiter);
}

static const struct waiter *waiter_at(const struct watch *watch, unsigned index)
{
    return &g_array_index(watch->waiters, struct waiter, index);
}

static bool wants(const struct waiter *waiter, json_object *task)
{
    const char *element = strchr(waiter->mode, ':');

    return !same(waiter->mode, "end") && json_integer(task, "created") >= waiter->since &&
           (!element || same(element + 1, json_string(task, "element")));
}

static void index_task(json_object *by_instance, const char *instance, json_object *task)
{
    if (instance && !json_member(by_instance, instance))
        json_object_object_add(by_instance, instance, json_object_new_array());
    if (instance)
        json_object_array_add(json_member(by_instance, instance), json_object_get(task));
}

static void tell(const struct watch *watch, const struct waiter *waiter, json_object *open_tasks)
{
    const char *state = json_string(watch->states, waiter->instance);
    g_autoptr(json_object) tasks = nullptr;
    json_object *task, *sighting;

    JSON_EACH (task, open_tasks) {
        if (!wants(waiter, task))
            continue;
        tasks = tasks ? tasks : json_object_new_array();
        json_object_array_add(tasks, json_object_get(task));
    }
    if (!tasks && !state)
        return;
    sighting = json_object_new_object();
    json_set_string(sighting, "token", waiter->token);
    json_set_string(sighting, "state", state);
    /* An instance that has ended has no tasks, whatever a lagging search shows. */
    if (tasks && !same(state, "ended"))
        json_object_object_add(sighting, "tasks", g_steal_pointer(&tasks));
    report(sighting);
}

static void end_look(struct watch *watch)
{
    g_clear_pointer(&watch->waiters, g_array_unref);
    g_clear_pointer(&watch->states, json_object_put);
    g_string_chunk_clear(watch->strings);
    watch->open_questions = 0;
}

static int64_t rest_until(const struct watch *watch)
{
    return loop_now() + MIN((loop_now() - watch->began) * (SHARE - 1), LONGEST_REST);
}

static void on_tasks(void *arg, const struct engine_reply *reply)
{
    struct watch *watch = arg;
    g_autoptr(json_object) by_instance = json_object_new_object();
    json_object *task;

    JSON_EACH (task, reply->body) {
        watch->newest = MAX(watch->newest, json_integer(task, "created"));
        index_task(by_instance, json_string(task, "root"), task);
        if (!same(json_string(task, "root"), json_string(task, "instance")))
            index_task(by_instance, json_string(task, "instance"), task);
    }
    for (unsigned i = 0; reply->verdict == VERDICT_OK && i < watch->waiters->len; i++) {
        const struct waiter *waiter = waiter_at(watch, i);

        if (waiter->instance)
            tell(watch, waiter, json_member(by_instance, waiter->instance));
    }
    if (watch->whole)
        watch->whole_at = rest_until(watch);
    end_look(watch);
}

/* After the states, so that a task which came with an incident elsewhere is seen. */
static void ask_for_tasks(struct watch *watch)
{
    int64_t since = INT64_MAX;

    for (unsigned i = 0; i < watch->waiters->len; i++)
        since = MIN(since, waiter_at(watch, i)->since);
    watch->began = loop_now();
    watch->whole = watch->began >= watch->whole_at;
    if (!watch->whole)
        since = MAX(since, watch->newest - OVERLAP);
    watch->open_questions = 1;
    watch->engine->dialect->sightings->open_tasks(watch->engine, json_object_new_int64(since - 1),
                                                  on_tasks, watch);
}

static void note_answered(struct watch *watch)
{
    if (--watch->open_questions > 0)
        return;
    if (watch->began >= watch->states_at)
        watch->states_at = rest_until(watch);
    ask_for_tasks(watch);
}

static void on_states(void *arg, const struct engine_reply *reply)
{
    struct watch *watch = arg;

    if (reply->verdict == VERDICT_OK) {
        json_object_object_foreach (reply->body, instance, state)
            json_object_object_add(watch->states, instance, json_object_get(state));
    }
    note_answered(watch);
}

static void ask_for_states(struct watch *watch)
{
    json_object *ids = json_object_new_array();

    for (unsigned i = 0; i < watch->waiters->len; i++) {
        if (waiter_at(watch, i)->instance)
            json_object_array_add(ids, json_object_new_string(waiter_at(watch, i)->instance));
        if (json_length(ids) == IDS_AT_ONCE ||
            (i + 1 == watch->waiters->len && json_length(ids) > 0)) {
            watch->open_questions++;
            watch->engine->dialect->sightings->instance_states(watch->engine, ids, on_states,
                                                               watch);
            ids = json_object_new_array();
        }
    }
    json_object_put(ids);
}

/* From the moment at which the engine ended that task, by its own clock, tasks are new. */
static void on_ended_task(void *arg, const struct engine_reply *reply)
{
    g_autofree struct lookup *lookup = arg;

    if (reply->verdict == VERDICT_OK && json_string(reply->body, "root")) {
        json_object *sighting = json_object_new_object();

        json_set_string(sighting, "token", lookup->token);
        json_set_string(sighting, "instance", json_string(reply->body, "root"));
        json_set_integer(sighting, "since", json_integer(reply->body, "ended"));
        report(sighting);
    }
    note_answered(lookup->watch);
}

void watch_start(struct watch *watch)
{
    unsigned first;

    if (!watch->waiters || watch->open_questions > 0)
        return;
    watch->began = loop_now();
    watch->states = json_object_new_object();
    watch->open_questions = 1;
    /* From anywhere, so that tasks which never show cannot keep the others from their turn. */
    first = (unsigned)g_random_int_range(0, (gint32)watch->waiters->len);
    for (unsigned i = 0; i < watch->waiters->len && watch->open_questions <= MOST_TASK_LOOKUPS;
         i++) {
        const struct waiter *waiter = waiter_at(watch, (first + i) % watch->waiters->len);

        if (waiter->instance)
            continue;
        watch->open_questions++;
        watch->engine->dialect->sightings->ended_task(
            watch->engine, json_object_new_string(waiter->completed_task), on_ended_task,
            g_memdup2(&(struct lookup){watch, waiter->token}, sizeof(struct lookup)));
    }
    if (watch->began >= watch->states_at)
        ask_for_states(watch);
    note_answered(watch);
}
