/* The commands of lockstepctl. Each prints its result, or returns false with an error. */
#pragma once

#include "common/config/config.h"

struct invocation {
    const struct config *config;
    char **arguments; /* ends with NULL */
    gboolean json, offline, print, drain, failed;
    char *engine, *type, *business_id, *job;
    int limit;
};

typedef bool command_function(const struct invocation *invocation, GError **error);

command_function command_check, command_config, command_migrate, command_deploy, command_try,
    command_jobs, command_status, command_reload, command_pause, command_resume;
