/* The programs that make up a running Lockstep. */
#pragma once

enum role {
    ROLE_POLLER,
    ROLE_EXECUTOR,
    ROLE_OUTBOX,
    ROLE_INBOX,
    ROLE_RECONCILER,
    ROLE_COUNT,
};

static inline const char *role_name(enum role role)
{
    static const char *const names[] = {[ROLE_POLLER] = "poller",
                                        [ROLE_EXECUTOR] = "executor",
                                        [ROLE_OUTBOX] = "outbox",
                                        [ROLE_INBOX] = "inbox",
                                        [ROLE_RECONCILER] = "reconciler"};

    return names[role];
}
