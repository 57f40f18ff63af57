#include "common/config/settings.h"

#define WATCHING(field) .key = #field, .offset = offsetof(struct reconciler_config, field)
#define PROCESS(field) .key = #field, .offset = offsetof(struct process_config, field)
#define CHECK(field) .key = #field, .offset = offsetof(struct check_config, field)

const char *const severity_names[] = {"warning", "critical", nullptr};

const char *const finding_kinds[] = {
    "no_instance",        "instance_outlives_row", "incident",
    "outbox_stuck",       "inbox_uncorrelated",    "orphaned_effect",
    "duplicate_instance", "unknown_outcome",       "key_reused",
    "lost_start",         "lost_commits",          nullptr};

const struct setting reconciler_settings[] = {
    {WATCHING(interval), VALUE_DURATION, RECONCILER, "30s", 100, DAY},
    {WATCHING(grace), VALUE_DURATION, RECONCILER, "2m", 0, 30 * DAY},
    {WATCHING(retention), VALUE_DURATION, RECONCILER | EXECUTOR, "30d", SECOND, 36500 * DAY},
    {WATCHING(audit_retention), VALUE_DURATION, RECONCILER, "3650d", SECOND, 36500 * DAY},
    {WATCHING(on_finding), VALUE_TEXT, RECONCILER | EXECUTOR},
    {},
};

const struct setting process_settings[] = {
    {PROCESS(table), VALUE_TEXT, RECONCILER},
    {PROCESS(id_column), VALUE_TEXT, RECONCILER, "id"},
    {PROCESS(status_column), VALUE_TEXT, RECONCILER, "status"},
    {PROCESS(running), VALUE_LIST, RECONCILER},
    {PROCESS(finished), VALUE_LIST, RECONCILER},
    {},
};

const struct setting check_settings[] = {
    {CHECK(sql), VALUE_TEXT, RECONCILER},
    {CHECK(severity), VALUE_CHOICE, RECONCILER, "warning", .choices = severity_names},
    {CHECK(next_step), VALUE_TEXT, RECONCILER},
    {},
};
