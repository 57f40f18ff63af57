/* What the repairs share: a reason, a dry run, the operator's name, and the report. */
#pragma once

#include "daemons/ctl/commands.h"
#include "daemons/ctl/servers.h"

/* A repair's statement takes the user and the reason as $1 and $2, and its own values from $3. */
#define OPERATOR_AND_REASON "$1 || ' as ' || session_user, $2"

/* Exits for bad usage unless there is a reason, or it is a dry run. */
void repair_needs_reason(const struct invocation *invocation);

/* The first `count` arguments as the text of an array; NULL for none. */
char *repair_ids(const struct invocation *invocation, size_t count);

/* Runs it in a transaction that a dry run rolls back, and returns its rows, which are JSON. */
json_object *repair_run(const struct invocation *invocation, PGconn *connection, const char *sql,
                        int count, const char *const *values, GError **error);

/* Turns each row's "refusal" into "done" and "result", prints them, and returns how many were. */
size_t repair_print(const struct invocation *invocation, json_object *rows, const char *action,
                    const char *const *columns);

/* False unless something was done, and to at least as many as were named. */
bool repair_judge(size_t done, size_t named, const char *noun, GError **error);
