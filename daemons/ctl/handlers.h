/* A job's handler, read as the executor reads it. */
#pragma once

#include "common/handler/signature.h"

typedef struct signature signature_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(signature_t, signature_free)

struct signature *handler_read(PGconn *connection, const struct job_config *job, GError **error);
