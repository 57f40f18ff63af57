/*
 * A connection on the loop. It sends all the statements of a transaction, or of a series of them,
 * in one round trip. After an error it is cleaned before its user hears of it.
 */
#pragma once

#include "common/base/loop.h"
#include "common/pg/connect.h"

/* Prepared on each connection at first use. Leave `id` 0. */
struct pg_statement {
    const char *sql;
    unsigned id;
};

enum pg_status {
    PG_COMMITTED,
    PG_FAILED, /* rolled back */
    PG_LOST,   /* the connection is gone, and the transaction may or may not have committed */
};

struct pg_reply {
    enum pg_status status;
    const PGresult *result; /* the rows of pg_query, or the error */

    /* In a series, the above is about the last transaction that ran, and these are the rows of
     * those before it, which committed. PG_LOST is about them all. */
    const GPtrArray *earlier;
};

typedef void pg_done(void *arg, const struct pg_reply *reply);

struct pg_session;

/* Takes over the connection. `lost` is called if it ends while no transaction is open. */
struct pg_session *pg_session_new(PGconn *connection, void (*lost)(void *, struct pg_session *),
                                  void *arg);
void pg_session_free(struct pg_session *session);

/* Tells the session what its greeting found: whether a pooler stands between, and which server. */
void pg_session_greeted(struct pg_session *session, const PGresult *greeting, bool has_presets);
bool pg_session_has_presets(const struct pg_session *session);
const char *pg_session_options(const struct pg_session *session);

/* False behind a pooler. */
bool pg_session_is_direct(const struct pg_session *session);

/* `notified` gets no argument, and is called for each notification. */
void pg_session_on_notification(struct pg_session *session, callback *notified);

/* Changes when the server is restarted, but not when it only recovers from a backend's crash. */
const char *pg_server_started(const struct pg_session *session);

/* Why the session must not be used again, or NULL. */
const char *pg_session_problem(const struct pg_session *session);
bool pg_session_broken(const struct pg_session *session);
bool pg_session_stalled(const struct pg_session *session); /* broken by a missed deadline */
void pg_session_retire(struct pg_session *session, const char *reason);

/* Opens a transaction of Lockstep's own, which must not depend on the default isolation level. */
void pg_begin_read_committed(struct pg_session *session);

/*
 * Opens the next transaction of a series, which runs only if the one before it has committed.
 * Behind a pooler, only the first would have the right encoding.
 */
void pg_begin_next(struct pg_session *session);

/* These add a statement to the transaction. Of one pg_query the rows are kept. */
void pg_execute(struct pg_session *session, struct pg_statement *statement, int count,
                const char *const *values);
void pg_query(struct pg_session *session, struct pg_statement *statement, int count,
              const char *const *values);

/* Sends the transaction or the series. `done` is always called, later; past the deadline with
 * PG_LOST. */
void pg_commit(struct pg_session *session, int64_t deadline, pg_done *done, void *arg);

/* Asks the server to stop the transaction. It may commit all the same. */
void pg_cancel(struct pg_session *session);
