/* Climbs from a job's element through the call activities above it, looking for a catcher. */
#include "common/engine/bpmn.h"
#include "common/engine/camunda7.h"
#include "common/engine/request.h"

#define MOST_MODELS 256
#define PAGE 200

struct search {
    struct engine *engine;
    const char *code;
    engine_done *done;
    void *arg;

    /* Where the error would be by now. */
    char *instance, *definition, *element;

    char *caller;
    int64_t offset;
};

static void look_in_model(struct search *search);

static void finish(struct search *search, const struct engine_reply *reply)
{
    search->done(search->arg, reply);
    g_free(search->instance);
    g_free(search->definition);
    g_free(search->element);
    g_free(search->caller);
    g_free(search);
}

static void give_up(struct search *search, const char *why)
{
    g_autofree char *summary = g_strdup_printf("the BPMN error %s %s", search->code, why);

    finish(search, &(struct engine_reply){VERDICT_REFUSED, summary});
}

static void ask(struct search *search, char *path, engine_done *next)
{
    engine_send(search->engine, &(struct engine_request){"GET", path, .simple = true}, next,
                search);
}

static void ask_for_calls(struct search *search);

static void on_calls(void *arg, const struct engine_reply *reply)
{
    struct search *search = arg;
    json_object *call;

    if (reply->verdict != VERDICT_OK) {
        finish(search, reply);
        return;
    }
    JSON_EACH (call, reply->body) {
        if (same(json_string(call, "calledProcessInstanceId"), search->instance)) {
            replace_text(&search->instance, search->caller);
            replace_text(&search->element, json_string(call, "activityId"));
            look_in_model(search);
            return;
        }
    }
    search->offset += PAGE;
    if (json_length(reply->body) == PAGE)
        ask_for_calls(search);
    else
        give_up(search, "is not caught in its own process, and the engine's history does not "
                        "show which activity called that");
}

/* Only history tells which call activity an instance belongs to. */
static void ask_for_calls(struct search *search)
{
    g_autofree char *rest =
        g_strdup_printf("&activityType=callActivity&unfinished=true&sortBy=activityInstanceId"
                        "&sortOrder=asc&maxResults=%d&firstResult=%" G_GINT64_FORMAT,
                        PAGE, search->offset);

    ask(search, engine_path("/history/activity-instance?processInstanceId=", search->caller, rest),
        on_calls);
}

static void on_caller(void *arg, const struct engine_reply *reply)
{
    struct search *search = arg;
    json_object *caller = json_item(reply->body, 0);

    if (reply->verdict != VERDICT_OK) {
        finish(search, reply);
    } else if (!json_string(caller, "id")) {
        give_up(search, "is not caught anywhere in the model");
    } else {
        replace_text(&search->caller, json_string(caller, "id"));
        replace_text(&search->definition, or_else(json_string(caller, "definitionId"), ""));
        search->offset = 0;
        ask_for_calls(search);
    }
}

static void on_model(void *arg, const struct engine_reply *reply)
{
    struct search *search = arg;
    struct model *model;

    if (reply->verdict != VERDICT_OK) {
        finish(search, reply);
        return;
    }
    model = model_parse(or_else(json_string(reply->body, "bpmn20Xml"), ""));
    if (!model) {
        give_up(search, "may not be caught: the model cannot be read");
        return;
    }
    if (g_hash_table_size(search->engine->models) >= MOST_MODELS)
        g_hash_table_remove_all(search->engine->models);
    g_hash_table_insert(search->engine->models, g_strdup(search->definition), model);
    look_in_model(search);
}

static void look_in_model(struct search *search)
{
    const struct model *model = g_hash_table_lookup(search->engine->models, search->definition);

    if (!model)
        ask(search, engine_path("/process-definition/", search->definition, "/xml"), on_model);
    else if (model_catches(model, search->element, search->code))
        finish(search, &(struct engine_reply){VERDICT_OK});
    else
        ask(search, camunda7_caller_path(search->instance), on_caller);
}

void camunda7_find_catcher(struct engine *engine, const struct job *job, const char *code,
                           engine_done *done, void *arg)
{
    struct search *search = g_new(struct search, 1);

    if (!engine->models)
        engine->models =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)model_free);
    *search = (struct search){engine,
                              code,
                              done,
                              arg,
                              g_strdup(job->instance_id),
                              g_strdup(or_else(job->definition, "")),
                              g_strdup(job->element)};
    look_in_model(search);
}
