/*
 * Every operation of both dialects, on replies that are made up. The first line names the dialect
 * and the operation. Each further one is the body of a reply, or a number: the next one's status.
 */
#include "common/engine/census.h"
#include "common/engine/observations.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static struct {
    http_done *done;
    void *arg;
} in_flight;

/* These two stand in for common/http/client.c, so nothing is sent anywhere. */
struct http_client *http_client_new(const struct transport_config *settings)
{
    return nullptr;
}

struct transfer *http_send(struct http_client *client, const struct http_request *request,
                           http_done *done, void *arg)
{
    /* An id from a reply must not break out of the URL of the next request. */
    g_assert_true(g_str_has_prefix(request->url, "http://engine/"));
    g_assert_null(strpbrk(request->url, " \r\n#"));
    fuzz_read(request->body);
    g_assert_null(in_flight.done);
    in_flight.done = done;
    in_flight.arg = arg;
    return nullptr;
}

/* Once the lines have run out, the engine hangs up. */
static void answer_requests(char **lines)
{
    while (in_flight.done) {
        struct http_reply reply = {HTTP_NO_REPLY, "it hung up", 200};
        g_autoptr(GString) body = nullptr;
        http_done *done = in_flight.done;

        if (*lines && g_ascii_isdigit(**lines))
            reply.status = 200 + (long)(strtoul(*lines++, nullptr, 10) - 200) % 400;
        if (*lines)
            reply.result = HTTP_ANSWERED;
        reply.body = body = g_string_new(*lines ? *lines++ : "");
        in_flight.done = nullptr;
        done(in_flight.arg, &reply);
    }
}

struct run {
    struct engine *engine;
    bool has_jobs;
    int answers;
};

static void read_jobs(const struct dialect *dialect, json_object *jobs)
{
    json_object *item;

    JSON_EACH (item, jobs) {
        struct fetched_job fetched = {};

        dialect->read_job(item, &fetched);
        fuzz_read(fetched.job.id);
        fuzz_read(fetched.job.listener_event);
        g_assert_true(json_object_is_type(fetched.variables, json_type_object));
        fuzz_read(json_text(fetched.variables));
        json_object_put(fetched.variables);
        json_object_put(fetched.headers);
        g_free(fetched.problem);
        g_free(fetched.start_event);
    }
}

static void on_done(void *arg, const struct engine_reply *reply)
{
    struct run *run = arg;

    run->answers++;
    g_assert_true(reply->verdict == VERDICT_OK || reply->summary);
    fuzz_read(reply->summary);
    fuzz_read(reply->detail);
    fuzz_read(json_text(reply->body));
    if (run->has_jobs && reply->verdict == VERDICT_OK)
        read_jobs(run->engine->dialect, reply->body);
}

static bool begin_for_worker(struct run *run, const char *name)
{
    static const struct job_config config = {.name = "work"};
    static const struct fetch_topic topic = {&config};
    static const struct job job = {
        .id = "1", .instance_id = "1", .definition = "1", .element = "1"};
    static const struct claim claim = {&job, "worker"};
    static const struct outcome thrown = {.kind = OUTCOME_BPMN_ERROR, .error_code = "1"};
    struct engine *engine = run->engine;
    const struct dialect *dialect = engine->dialect;

    run->has_jobs = same(name, "fetch");
    if (run->has_jobs)
        dialect->fetch(engine, &(struct fetch){"worker", "host", &topic, 1, 1}, on_done, run);
    else if (same(name, "probe"))
        dialect->probe(engine, on_done, run);
    else if (same(name, "report"))
        dialect->report(engine, &claim, &thrown, 0, on_done, run);
    else if (same(name, "deploy"))
        dialect->deploy(engine, &(struct resource){"a.bpmn", ""}, on_done, run);
    else if (same(name, "business_key") && dialect->find_business_key)
        dialect->find_business_key(engine, "1", on_done, run);
    else
        return false;
    return true;
}

static bool begin_command(struct run *run, const char *name)
{
    static const struct command plain = {
        "1", "1", "1", nullptr, "{}", .instance = "1", .execution = "1", .ttl = HOUR};
    static const struct command by_message = {
        "1", "1", "1", "1", "{}", .start_message = "1", .correlation_variable = "1", .doubts = 1};
    const struct commands *commands = run->engine->dialect->commands;
    const struct {
        const char *name;
        command_operation *begin;
        const struct command *command;
    } all[] = {
        {"start", commands->start, &plain},
        {"start_by_message", commands->start, &by_message},
        {"find_start", commands->find_start, &plain},
        {"is_running", commands->is_running, &plain},
        {"task_state", commands->task_state, &plain},
        {"publish", commands->publish, &plain},
        {"find_receivers", commands->find_receivers, &plain},
        {"find_by_variable", commands->find_receivers, &by_message},
        {"hand_message", commands->hand_message, &plain},
        {"check_receipt", commands->check_receipt, &plain},
        {"has_ended", commands->has_ended, &plain},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (all[i].begin && same(name, all[i].name)) {
            all[i].begin(run->engine, all[i].command, on_done, run);
            return true;
        }
    }
    return false;
}

static bool begin_question(struct run *run, const char *name)
{
    const struct dialect *dialect = run->engine->dialect;
    const struct observations *observations = dialect->observations;
    const struct {
        const char *name;
        sighting_operation *begin;
        const char *question;
    } all[] = {
        {"open_tasks", dialect->sightings->open_tasks, "1"},
        {"instance_states", dialect->sightings->instance_states, "[\"1\"]"},
        {"ended_task", dialect->sightings->ended_task, "\"1\""},
        {"horizon", observations->horizon, "{}"},
        {"instances", observations->instances, "{\"instances\": [\"1\"], \"occupied\": {}}"},
        {"running", observations->running, "{\"process\": \"1\"}"},
        {"markers", observations->markers, "[\"1\"]"},
        {"started", observations->started, "{\"event\": \"1\", \"process\": \"1\"}"},
        {"jobs", observations->jobs, "[{\"job\": \"1\", \"instance\": \"1\", \"element\": \"1\"}]"},
        {"correlations", observations->correlations, "[{\"name\": \"1\", \"key\": \"1\"}]"},
        {"definitions", dialect->census->definitions, "{}"},
        {"roots", dialect->census->running_roots, "{\"process\": \"1\", \"variable\": \"1\"}"},
        {"stuck_jobs", dialect->census->stuck_jobs, "{}"},
        {"model", dialect->census->model, "{\"id\": \"1\"}"},
        {"whereabouts", dialect->census->whereabouts, "{\"instance\": \"1\"}"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (all[i].begin && same(name, all[i].name)) {
            all[i].begin(run->engine, json_from(all[i].question), on_done, run);
            return true;
        }
    }
    return false;
}

static struct engine *engine_of(bool is_camunda8)
{
    static const struct engine_config configs[] = {
        {.name = "7", .type = ENGINE_CAMUNDA7, .url = "http://engine", .auth = AUTH_NONE},
        {.name = "8", .type = ENGINE_CAMUNDA8, .url = "http://engine", .auth = AUTH_NONE},
    };
    static struct engine *engines[2];

    if (!engines[is_camunda8])
        engines[is_camunda8] = engine_new(&configs[is_camunda8]);
    replace_text(&engines[is_camunda8]->version, "8.9.0"); /* work begins only after a probe */
    if (engines[is_camunda8]->models)
        g_hash_table_remove_all(engines[is_camunda8]->models);
    return engines[is_camunda8];
}

void fuzz(const char *bytes, size_t length)
{
    g_auto(GStrv) lines = g_strsplit(bytes, "\n", -1);
    const char *name = *lines ? strchr(*lines, ' ') : nullptr;
    struct run run = {engine_of(*bytes == '8')};

    if (!name || !(begin_for_worker(&run, name + 1) || begin_command(&run, name + 1) ||
                   begin_question(&run, name + 1)))
        return;
    answer_requests(lines + 1);
    if (run.answers == 0) /* a refusal of our own comes by way of the loop */
        event_base_loop(loop_base(), EVLOOP_NONBLOCK);
    g_assert_cmpint(run.answers, ==, 1);
}
