/* One job bound to its handler: the statement to run, and its parameters. */
#pragma once

#include "common/handler/signature.h"
#include "common/ipc/messages.h"

struct call {
    struct pg_statement *statement;
    GPtrArray *values; /* they point into the job, and into what follows */
    json_object *variables;
    GPtrArray *texts;
};

/*
 * Fills *call, which starts zeroed and is cleared afterwards whatever the result. An error names
 * variables and never their values, so it may go into an incident.
 */
bool call_bind(struct call *call, struct signature *signature, const struct job *job,
               GError **error);
void call_clear(struct call *call);

/* Fills *call with only the parameters that every statement about this work begins with. */
void call_begin(struct call *call, const struct job_config *config, const struct job *job);

/* What lockstep.audit_transition is to know of the job. */
char *call_audit_context(const struct job_config *config, const struct job *job);
