/* lockstep-inbox: authenticates, stores and acknowledges what arrives, and holds waiting callers.
 */
#include "common/child/child.h"
#include "common/ipc/wiring.h"
#include "daemons/inbox/consumers.h"
#include "daemons/inbox/routes.h"
#include "daemons/inbox/store.h"

#define DRAIN_LOOK 20

struct inbox inbox;

static struct timer pump;

void inbox_soon(void *arg)
{
    timer_soon(&pump);
}

static void finish(void *arg)
{
    child_finish();
}

static void work(void *arg)
{
    consumers_pump();
    waits_pump();
    store_pump();
    if (child_draining() && server_is_idle() && store_is_idle())
        consumers_close(finish);
    else if (child_draining())
        timer_start(&pump, DRAIN_LOOK);
}

static void start(const struct config *config)
{
    inbox.config = config;
    timer_init(&pump, work, nullptr);
    store_init();
    commands_init();
    waits_init();
    inbox.pool = pg_pool_new(config, "lockstep-inbox", 2, inbox_soon, nullptr);
    if (config->inbox.listen)
        server_start(LISTENER_FD, &config->inbox, routes_handle);
}

/* Until it is in office and has an executor, connections wait in the socket's backlog. */
static void executor_joined(void)
{
    server_accept(!child_draining());
    consumers_start();
}

static void on_outcome(void *arg, const union message *message)
{
    commands_take_outcome(&message->outcome);
}

static void drain(void)
{
    server_accept(false);
    waits_release_all();
    inbox_soon(nullptr);
}

static void describe(json_object *state, bool detailed)
{
    json_object *part = json_section(state, "inbox");

    pg_pool_describe(inbox.pool, part);
    json_set_integer(part, "pending", child_draining() ? 0 : store_pending(nullptr));
    consumers_describe(json_section(state, "sources"));
    json_set_integer(part, "waiters", waits_count());
}

int main(void)
{
    static const struct child_role role = {
        .role = ROLE_INBOX,
        .start = start,
        .peers[ROLE_EXECUTOR] = {{.on[MESSAGE_OUTCOME] = on_outcome},
                                 executor_joined,
                                 commands_executor_left},
        .drain = drain,
        .describe = describe,
    };

    return child_main(&role);
}
