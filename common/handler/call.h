/* One job bound to its handler: the statement to run, and its parameters. */
#pragma once

#include "common/handler/signature.h"
#include "common/ipc/messages.h"

struct call {
    bool is_new;       /* the caller may set this first: a moment ago the job had no record */
    const char *limit; /* and this: an interval, after which it is not to commit */
    char receipt[24];  /* and this afterwards */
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

/* Likewise for the function that applies a result of contract_read_result, which must last. */
bool call_bind_result(struct call *call, struct signature *signature, const struct job *job,
                      json_object *result, GError **error);

/* Their first step: reads the variables and names the operation, and chooses no statement. */
bool call_prepare(struct call *call, const struct job_config *config, const struct job *job,
                  GError **error);
void call_clear(struct call *call);

/* Fills *call with only the parameters that every statement about this work begins with. */
void call_begin(struct call *call, const struct job_config *config, const struct job *job);

/* Those of the variables that the setting of that name lets a handler see. */
json_object *call_named_variables(const struct call *call, const struct job_config *config);
