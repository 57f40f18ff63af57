/* The commands of lockstepctl. Each prints its result, or returns false with an error. */
#pragma once

#include "common/config/config.h"

#define DEFAULT_LIMIT 50

struct invocation {
    const struct config *config;
    char **arguments; /* ends with NULL */
    gboolean json, offline, print, drain, failed, all, dry_run, html;
    char *engine, *type, *business_id, *job, *status, *key, *source, *reason, *kind, *variable,
        *unset;
    int limit;
};

typedef bool command_function(const struct invocation *invocation, GError **error);

command_function command_check, command_config, command_migrate, command_deploy, command_try,
    command_jobs, command_outbox, command_outbox_retry, command_outbox_skip, command_inbox,
    command_inbox_retry, command_inbox_skip, command_status, command_reload, command_pause,
    command_resume, command_trace, command_findings, command_findings_ack, command_reconcile,
    command_versions, command_adopt, command_jobs_retry, command_jobs_rerun, command_jobs_amend,
    command_erase;

/* For --status, which may be NULL. `statuses` ends with NULL. */
bool check_status(const char *const *statuses, const char *status, GError **error);
