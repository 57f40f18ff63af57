#include "daemons/executor/service.h"

#include "common/base/text.h"
#include "common/handler/contract.h"
#include "common/http/client.h"
#include "daemons/executor/dispatch.h"
#include "daemons/executor/programs.h"

#define CALLS_AT_ONCE 32
#define PROGRAMS_AT_ONCE 4

bool service_is_down(const struct service *service)
{
    return service && gate_is_shut(&service->gate);
}

bool service_rests(const struct service *service)
{
    return service_is_down(service) && timer_running(&service->gate.pause);
}

static void call_waiting(struct service *service)
{
    while (service->waiting.length > 0 && service->busy < service->slots &&
           (!service_is_down(service) || gate_admits(&service->gate))) {
        struct task *task = g_queue_pop_head(&service->waiting);

        service->busy++;
        task->era = gate_note_request(&service->gate);
        task->started_us = g_get_monotonic_time();
        contract_set_deadline(task->contract, service->type->config);
        (service->http ? web_call : program_call)(task);
    }
}

static void review(void *arg)
{
    struct service *service = arg;

    dispatch_review(service->type);
    call_waiting(service);
}

struct service *service_new(struct job_type *type)
{
    const struct job_config *config = type->config;
    struct service *service = g_new0(struct service, 1);
    int64_t usual = config->kind == HANDLER_EXEC ? PROGRAMS_AT_ONCE : CALLS_AT_ONCE;

    if (config->kind == HANDLER_HTTP) {
        service->http = http_client_new(&config->transport);
        usual = config->max_pending ? config->max_pending : usual;
    }
    service->type = type;
    service->slots = MIN(config->concurrency ? config->concurrency : usual,
                         config->max_pending ? config->max_pending : INT64_MAX);
    gate_init(&service->gate, "handler", config->title, review, service);
    return service;
}

void service_add(struct task *task)
{
    if (dispatch_turns_away(task))
        return;
    g_queue_push_tail(&task->type->service->waiting, task);
    call_waiting(task->type->service);
}

void service_cancel(struct task *task)
{
    if (task->type->service->http)
        http_abandon(task->type->service->http, task->call);
    else
        program_cancel(task->call);
}

json_object *service_read_answer(const struct task *task, const GString *answer, GError **error)
{
    const char *text = text_without_mark(answer->str);
    g_autoptr(json_object) parsed = nullptr, result = nullptr;

    if (answer->len > LARGEST_VARIABLES)
        (void)fail(error, "it is larger than the limit of 16 MiB");
    else if (!g_utf8_validate(text, -1,
                              nullptr)) /* json-c lets overlong forms and surrogates pass */
        (void)fail(error, "it is not UTF-8");
    else if (json_parse(text, answer->len - (size_t)(text - answer->str), &parsed, error))
        result = contract_read_result(parsed, error);
    if (result && same(json_string(result, "job_id"), task->job->id))
        return g_steal_pointer(&result);
    if (result)
        (void)fail(error, "its taskId is not this job's");
    g_prefix_error(error, "the handler's result is malformed: ");
    return nullptr;
}

void service_answered(struct task *task, json_object *result)
{
    struct service *service = task->type->service;

    task->call = nullptr;
    service->busy--;
    pace_note(&service->pace, (double)(g_get_monotonic_time() - task->started_us) / 1000);
    gate_note_success(&service->gate, task->era);
    g_clear_pointer(&task->contract, json_object_put);
    task->result = result;
    dispatch_again(task);
    call_waiting(service);
}

void service_failed(struct task *task, const char *why, const char *detail)
{
    json_object *result = json_object_new_object();
    g_autofree char *cut = detail && *detail ? text_cut(detail, LONGEST_STORED_TEXT) : nullptr;
    g_autofree char *message = g_strjoin(": ", why, cut, nullptr);

    json_set_string(result, "kind", "fail");
    json_set_string(result, "why", why);
    json_set_string(result, "message", message);
    service_answered(task, result);
}

void service_away(struct task *task, const struct setback *setback)
{
    struct service *service = task->type->service;

    /* What the server asks for counts even if another call has closed the gate. */
    gate_note_setback(&service->gate, setback->pause > 0 ? service->gate.era : task->era,
                      setback->state, setback->why, setback->pause);
    if (!setback->job_is_suspect) {
        service_missed(task);
        return;
    }
    service->busy--;
    review(service);
    task_put_off(task, PUT_OFF_DELAY);
}

void service_missed(struct task *task)
{
    struct service *service = task->type->service;

    task->call = nullptr;
    service->busy--;
    if (task->era == service->gate.era)
        service->gate.on_trial = false;
    g_queue_push_head(&service->waiting, task);
    review(service);
}
