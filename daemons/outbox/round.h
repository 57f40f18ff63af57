/*
 * The daemon's one database connection works in rounds: a transaction stores the results that
 * have come in, and claims as many events as each target has room for.
 */
#pragma once

#include "common/base/json.h"

void round_init(void);

/* Something may have become due. The argument is ignored. */
void round_soon(void *arg);

/* Takes over a result for lockstep.outbox_store. */
void round_add_result(json_object *result);

/* The short form, for a delivered event whose claim gave its address. */
void round_add_delivered(const char *address, const char *position);

/* The connection may be free. The argument is ignored. */
void round_resume(void *arg);
