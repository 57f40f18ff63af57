/* The reconciler's settings. Each named struct begins with its name. */
#pragma once

#include "common/base/base.h"

enum severity {
    SEVERITY_WARNING,
    SEVERITY_CRITICAL
};

extern const char *const severity_names[];

/* Those that Lockstep finds by itself, ending in NULL. */
extern const char *const finding_kinds[];

struct reconciler_config {
    int64_t interval;
    int64_t grace;
    int64_t retention, audit_retention;
    const char *on_finding;
};

struct process_config {
    const char *name;
    const char *table, *id_column, *status_column;
    char **running, **finished;
};

struct check_config {
    const char *name;
    const char *sql;
    int severity;
    const char *next_step;
};
