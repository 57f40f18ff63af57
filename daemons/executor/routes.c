#include "daemons/executor/routes.h"

#include "common/base/text.h"
#include "common/handler/contract.h"
#include "daemons/executor/service.h"

#define LONGEST_ROUTE 300

/* A route whose jobs wait this long keeps only its own share of its job type's credit. */
#define PATIENCE 250

static struct timer watch;

static struct job_type *find_route(const struct job_type *type, const struct job *job,
                                   char **problem)
{
    g_autoptr(json_object) headers = json_from(job->headers);
    g_autofree char *connector = contract_header(headers, HEADER_CONNECTOR);
    g_autofree char *action = contract_header(headers, HEADER_ACTION);
    g_autofree char *version = contract_header(headers, HEADER_VERSION);
    g_autofree char *pair = nullptr, *triple = nullptr, *shown = nullptr;
    struct job_type *route = nullptr;

    if (!connector || !action) {
        *problem = g_strdup_printf("the task has no %s, so no handler can be chosen",
                                   connector ? HEADER_ACTION : HEADER_CONNECTOR);
        return nullptr;
    }
    pair = g_strjoin("/", connector, action, nullptr);
    triple = g_strjoin("/", pair, version, nullptr);
    /* With a slash in it, an action could pass for another and its version. */
    if (!strchr(connector, '/') && !strchr(action, '/') &&
        !(route = g_hash_table_lookup(type->routes, triple)))
        route = g_hash_table_lookup(type->routes, pair);
    if (route || (route = g_hash_table_lookup(type->routes, "*")))
        return route;
    shown = text_cut(triple, LONGEST_ROUTE);
    *problem = g_strconcat("there is no handler for ", shown, nullptr);
    return nullptr;
}

/* Whether there was any job in it. */
static bool thin_out(const struct job_type *route, GQueue *queue, int64_t busy)
{
    const struct task *first = g_queue_peek_head(queue), *last;

    if (!first || loop_now() - first->came_at < PATIENCE)
        return first != nullptr;
    while ((last = g_queue_peek_tail(queue)) && busy + queue->length > type_limit(route) &&
           !last->result && !last->job->resumed)
        task_put_off(g_queue_pop_tail(queue), PUT_OFF_DELAY);
    return true;
}

static void watch_routes(void *arg)
{
    struct job_type *type;
    bool any_wait = false;

    ARRAY_EACH (type, executor.types) {
        if (!type->config->route)
            continue;
        any_wait |= thin_out(type, &type->queue, type->running) || type->running > 0;
        any_wait |= type->service && thin_out(type, &type->service->waiting, type->service->busy);
    }
    if (any_wait)
        timer_start(&watch, PATIENCE / 5);
}

void routes_init(void)
{
    timer_init(&watch, watch_routes, nullptr);
}

struct task *routes_admit(const struct job *job, struct job_type *type)
{
    g_autofree char *problem = nullptr;
    struct job_type *route;
    struct job unrouted = *job;

    if (!type->routes || job->problem)
        return task_new(job, type);
    if (!timer_running(&watch))
        timer_start(&watch, PATIENCE / 5);
    route = find_route(type, job, &problem);
    unrouted.problem = problem;
    return task_new(&unrouted, route ? route : type);
}
