#include "daemons/poller/keys.h"

#include "common/child/child.h"
#include "daemons/poller/held.h"

static void try_again(evutil_socket_t fd, short events, void *arg)
{
    g_autofree int64_t *ticket = arg;

    keys_find(*ticket);
}

static void on_found(void *arg, const struct engine_reply *reply)
{
    int64_t *ticket = arg;

    if (reply->verdict != VERDICT_OK && reply->verdict != VERDICT_REFUSED) {
        event_base_once(loop_base(), -1, EV_TIMEOUT, try_again, ticket, &(struct timeval){1, 0});
        return;
    }
    channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_KEY,
                 &(struct key){*ticket, json_string(reply->body, "key")});
    g_free(ticket);
}

void keys_find(int64_t ticket)
{
    const struct held *held = held_at_executor(ticket);
    struct engine *engine = held ? held->topic->feed->engine : nullptr;
    int64_t *kept;

    if (!engine)
        return;
    kept = g_memdup2(&ticket, sizeof ticket);
    if (!engine->dialect->find_business_key)
        on_found(kept, &(struct engine_reply){VERDICT_OK});
    else if (!engine_admits(engine))
        on_found(kept, &(struct engine_reply){VERDICT_AWAY});
    else
        engine->dialect->find_business_key(engine, held->job->instance_id, on_found, kept);
}
