/* A called instance has no business key unless its model passes one on; this climbs to find it. */
#include "common/engine/camunda7.h"
#include "common/engine/inquiry.h"

char *camunda7_caller_path(const char *instance)
{
    return engine_path("/process-instance?maxResults=1&subProcessInstance=", instance, "");
}

static void ask_for_caller(struct inquiry *inquiry, const char *instance)
{
    inquiry_ask(inquiry, camunda7_caller_path(instance), nullptr);
}

static json_object *climb(struct inquiry *inquiry)
{
    json_object *caller = json_item(inquiry_reply(inquiry, json_length(inquiry->replies) - 1), 0);
    json_object *finding;

    if (json_string(caller, "id") && !json_string(caller, "businessKey")) {
        ask_for_caller(inquiry, json_string(caller, "id"));
        return nullptr;
    }
    finding = inquiry_finding(nullptr);
    json_set_string(finding, "key", json_string(caller, "businessKey"));
    return finding;
}

void camunda7_find_business_key(struct engine *engine, const char *instance, engine_done *done,
                                void *arg)
{
    struct inquiry *inquiry = inquiry_new(engine, nullptr, done, arg);

    ask_for_caller(inquiry, instance);
    inquiry_run(inquiry, climb);
}
