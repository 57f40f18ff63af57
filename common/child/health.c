#include "common/child/health.h"

#include "common/base/log.h"

static const struct {
    const char *name;
    int priority;
} states[] = {
    [HEALTH_CONNECTING] = {"connecting", LOG_DEBUG},
    [HEALTH_UP] = {"up", LOG_INFO},
    [HEALTH_AWAY] = {"away", LOG_WARNING},
    [HEALTH_REFUSED] = {"refused", LOG_ERR},
};

void health_set(struct health *health, enum health_state state, const char *detail)
{
    g_autofree char *event = nullptr;

    if (health->state == state && same(health->detail, detail))
        return;
    health->state = state;
    replace_text(&health->detail, detail);
    event = g_strconcat(health->kind, "_", states[state].name, nullptr);
    log_event(states[state].priority, event, health->kind, health->name, "reason", detail);
}

void health_describe(const struct health *health, json_object *into)
{
    g_autofree char *detail = text_cut(or_else(health->detail, ""), 1000);

    json_set_string(into, "state", states[health->state].name);
    json_set_string(into, "detail", detail);
}
