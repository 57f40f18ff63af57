/* The commands of lockstepctl. Each prints its result, or returns false with an error. */
#pragma once

#include "common/config/config.h"

#define DEFAULT_LIMIT 50

struct invocation {
    const struct config *config;
    char **arguments; /* ends with NULL */
    gboolean json, offline, print, drain, failed, all, dry_run;
    char *engine, *type, *business_id, *job, *status, *key, *source, *reason;
    int limit;
};

typedef bool command_function(const struct invocation *invocation, GError **error);

command_function command_check, command_config, command_migrate, command_deploy, command_try,
    command_jobs, command_outbox, command_outbox_retry, command_outbox_skip, command_inbox,
    command_inbox_retry, command_inbox_skip, command_status, command_reload, command_pause,
    command_resume;
