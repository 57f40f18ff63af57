/* What a failed handler's SQLSTATE means for its job. */
#pragma once

#include "common/base/base.h"

/* Lockstep's own codes. Handlers may raise the last two. */
#define SQLSTATE_FAIL "LS001"
#define SQLSTATE_BAD_RESULT "LS002"
#define SQLSTATE_BAD_INPUT "LS003"
#define SQLSTATE_POISON "LS004"
#define SQLSTATE_FOREIGN "LS005"
#define SQLSTATE_REJECT "LS006"
#define SQLSTATE_REMOTE "LS007" /* a handler outside the database failed, or gave no answer */
#define SQLSTATE_STALE "LS409"
#define SQLSTATE_ILLEGAL "LS422"

#define SQLSTATE_TIMEOUT "57014"
#define SQLSTATE_DEADLOCK "40P01"

enum fault_class {
    FAULT_RETRY,    /* spends a retry */
    FAULT_CODE,     /* likewise, but the job's data is not to blame */
    FAULT_CONFLICT, /* run it again here */
    FAULT_INCIDENT, /* it would fail the same way again */
};

enum fault_class fault_class(const char *sqlstate);

/* A few words that give away no data, or NULL. */
const char *fault_meaning(const char *sqlstate);
