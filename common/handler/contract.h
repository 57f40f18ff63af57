/* The JSON that handlers outside the database are sent, and answer with. */
#pragma once

#include "common/handler/call.h"

#define HEADER_CONNECTOR "uni.connector"
#define HEADER_ACTION "uni.action"
#define HEADER_VERSION "uni.version"

/* `call` is what call_prepare made of the job. */
json_object *contract_write_job(const struct call *call, const struct job_config *config,
                                const struct job *job);

/* Makes the answer due within the timeout from now. */
void contract_set_deadline(json_object *contract, const struct job_config *config);

/*
 * A result in Lockstep's own terms: "job_id", the members of a lockstep.outcome, and for a failure
 * perhaps "retries" and "retry_in". NULL if it is malformed; the error quotes none of it.
 */
json_object *contract_read_result(json_object *answer, GError **error);

/* A task header without the space around it; NULL if it is missing or blank. */
char *contract_header(json_object *headers, const char *name);
