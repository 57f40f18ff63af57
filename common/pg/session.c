/*
 * Statements under one Sync form a transaction, so BEGIN and COMMIT are not needed. Behind a
 * pooler they are sent all the same: a failed transaction then keeps its server connection until
 * it is cleaned. Nothing is prepared there, since the server connection changes.
 */
#include "common/pg/session.h"

#include "common/base/text.h"

#define MOST_PREPARED 4096

/* What to do with the result of each command sent. */
struct step {
    unsigned prepares;
    bool keeps_rows;
    bool commits; /* a transaction that another follows */
};

struct pg_session {
    PGconn *connection;
    struct event readable, writable;
    struct timer deadline;
    void (*lost)(void *arg, struct pg_session *session);
    void *lost_arg;
    callback *notified;

    bool direct, has_presets;
    char *server_started;
    GHashTable *prepared;
    char *problem;
    bool broken, stalled;

    GArray *steps;
    unsigned answered;
    bool in_block; /* BEGIN has been sent */
    bool cleaning;
    PGresult *rows, *error;
    GPtrArray *earlier;
    pg_done *done;
    void *arg;
};

void pg_session_retire(struct pg_session *session, const char *reason)
{
    if (!session->problem)
        session->problem = text_one_line(reason);
}

/* The deadline's timer delivers the news, so that nobody is called back while sending. */
static void mark_broken(struct pg_session *session, const char *reason)
{
    pg_session_retire(session, reason);
    session->broken = true;
    event_del(&session->readable);
    event_del(&session->writable);
    timer_soon(&session->deadline);
}

static void check(struct pg_session *session, bool succeeded)
{
    if (!succeeded)
        mark_broken(session, PQerrorMessage(session->connection));
}

static void finish(struct pg_session *session, enum pg_status status)
{
    g_autoptr(PGresult) rows = g_steal_pointer(&session->rows);
    g_autoptr(PGresult) error = g_steal_pointer(&session->error);
    g_autoptr(GPtrArray) earlier = g_steal_pointer(&session->earlier);
    pg_done *done = session->done;

    timer_stop(&session->deadline);
    session->done = nullptr;
    session->cleaning = false;
    done(session->arg,
         &(struct pg_reply){status, error ? error : rows, status == PG_LOST ? nullptr : earlier});
}

static void on_deadline(void *arg)
{
    struct pg_session *session = arg;

    if (!session->broken) {
        session->stalled = true;
        mark_broken(session, "the database did not answer in time");
        /* A backend that waits for a lock or a standby would not notice that we have left. */
        pg_cancel(session);
    }
    if (session->done)
        finish(session, PG_LOST);
    else
        session->lost(session->lost_arg, session);
}

static void flush(struct pg_session *session)
{
    int unsent = session->broken ? 0 : PQflush(session->connection);

    check(session, unsent >= 0);
    if (unsent > 0)
        event_add(&session->writable, nullptr);
}

static void on_writable(evutil_socket_t fd, short events, void *arg)
{
    flush(arg);
}

static void expect(struct pg_session *session, int sent, struct step step)
{
    check(session, sent);
    g_array_append_val(session->steps, step);
}

static void send_plain(struct pg_session *session, const char *sql)
{
    expect(session,
           PQsendQueryParams(session->connection, sql, 0, nullptr, nullptr, nullptr, nullptr, 0),
           (struct step){});
}

static void send_sync(struct pg_session *session)
{
    check(session, PQpipelineSync(session->connection));
    flush(session);
}

static void send_statement(struct pg_session *session, struct pg_statement *statement, int count,
                           const char *const *values, struct step step)
{
    static unsigned last_id;
    PGconn *connection = session->connection;
    char name[24];

    if (!session->direct) {
        expect(session,
               PQsendQueryParams(connection, statement->sql, count, nullptr, values, nullptr,
                                 nullptr, 0),
               step);
        return;
    }
    if (!statement->id)
        statement->id = ++last_id;
    text_number(name, statement->id);
    if (g_hash_table_add(session->prepared, GUINT_TO_POINTER(statement->id)))
        expect(session, PQsendPrepare(connection, name, statement->sql, count, nullptr),
               (struct step){.prepares = statement->id});
    expect(session, PQsendQueryPrepared(connection, name, count, values, nullptr, nullptr, 0),
           step);
    if (g_hash_table_size(session->prepared) > MOST_PREPARED)
        pg_session_retire(session, "it holds too many prepared statements");
}

static void open_block(struct pg_session *session, struct pg_statement *how)
{
    session->in_block = true;
    send_statement(session, how, 0, nullptr, (struct step){});
    /* A pooler takes a job's RESET ALL for the client's wish, and keeps to it. */
    if (!same(PQparameterStatus(session->connection, "client_encoding"), "UTF8"))
        send_plain(session, "set client_encoding = 'UTF8'");
}

static void close_block(struct pg_session *session, struct step step)
{
    static struct pg_statement commit = {"commit"};

    if (session->in_block)
        send_statement(session, &commit, 0, nullptr, step);
    session->in_block = false;
}

void pg_begin_read_committed(struct pg_session *session)
{
    static struct pg_statement begin = {"begin isolation level read committed"};

    open_block(session, &begin);
}

void pg_begin_next(struct pg_session *session)
{
    static struct pg_statement begin = {"begin"};

    /* Not COMMIT AND CHAIN, which would pass on a handler's SET TRANSACTION READ ONLY. */
    close_block(session, (struct step){.commits = true});
    open_block(session, &begin);
}

static void add_statement(struct pg_session *session, struct pg_statement *statement, int count,
                          const char *const *values, struct step step)
{
    if (!session->direct && !session->in_block)
        pg_begin_next(session);
    send_statement(session, statement, count, values, step);
}

void pg_execute(struct pg_session *session, struct pg_statement *statement, int count,
                const char *const *values)
{
    add_statement(session, statement, count, values, (struct step){});
}

void pg_query(struct pg_session *session, struct pg_statement *statement, int count,
              const char *const *values)
{
    add_statement(session, statement, count, values, (struct step){.keeps_rows = true});
}

void pg_commit(struct pg_session *session, int64_t deadline, pg_done *done, void *arg)
{
    session->done = done;
    session->arg = arg;
    if (!session->broken)
        timer_start(&session->deadline, deadline);
    close_block(session, (struct step){});
    send_sync(session);
}

/* Undoes what outlives a rollback. */
static void clean_after_error(struct pg_session *session)
{
    session->cleaning = true;
    if (PQtransactionStatus(session->connection) != PQTRANS_IDLE)
        send_plain(session, "rollback");
    /* A handler has dropped our statements. */
    if (same(pg_sqlstate(session->error), "26000")) {
        send_plain(session, "deallocate all");
        g_hash_table_remove_all(session->prepared);
    }
    send_plain(session, "select pg_catalog.pg_advisory_unlock_all()");
    send_plain(session, "discard sequences");
    send_sync(session);
}

static void on_sync(struct pg_session *session)
{
    g_array_set_size(session->steps, 0);
    session->answered = 0;
    if (session->error && !session->cleaning)
        clean_after_error(session);
    else
        finish(session, session->error ? PG_FAILED : PG_COMMITTED);
}

static void clear_rows(void *rows)
{
    PQclear(rows);
}

static void keep_committed_rows(struct pg_session *session)
{
    if (!session->earlier)
        session->earlier = g_ptr_array_new_with_free_func(clear_rows);
    g_ptr_array_add(session->earlier, g_steal_pointer(&session->rows));
}

static void on_result(struct pg_session *session, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    bool good = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
    struct step step = {};

    /* An error at commit comes after the last step's result. */
    if (session->answered < session->steps->len)
        step = g_array_index(session->steps, struct step, session->answered++);
    if (!good && step.prepares)
        g_hash_table_remove(session->prepared, GUINT_TO_POINTER(step.prepares));
    if (good && step.commits)
        keep_committed_rows(session);
    if (good && step.keeps_rows) {
        session->rows = result;
    } else if (*pg_sqlstate(result) && !session->error) {
        session->error = result;
    } else {
        if (!good && status != PGRES_PIPELINE_ABORTED)
            mark_broken(session, "the connection failed in the middle of a transaction");
        PQclear(result);
    }
}

static void take_notifications(struct pg_session *session)
{
    PGnotify *notification;

    while ((notification = PQnotifies(session->connection))) {
        PQfreemem(notification);
        if (session->notified)
            session->notified(nullptr);
    }
}

static void on_readable(evutil_socket_t fd, short events, void *arg)
{
    struct pg_session *session = arg;
    int gaps = 0;

    check(session, PQconsumeInput(session->connection));
    /* PQisBusy also reads notices, also on an idle connection, and one may break the session. */
    while (!PQisBusy(session->connection) && !session->broken && session->done) {
        PGresult *result = PQgetResult(session->connection);

        /* One NULL follows each command's result; two mean that libpq expects nothing more. */
        gaps = result ? 0 : gaps + 1;
        check(session, gaps < 2);
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            take_notifications(session);
            on_sync(session);
            return;
        }
        if (result)
            on_result(session, result);
    }
    take_notifications(session);
}

/* A commit whose wait for a standby was cancelled reports success, with only this warning. */
static void on_notice(void *arg, const PGresult *notice)
{
    if (same(PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION), "SyncRepWaitForLSN"))
        mark_broken(arg, "a commit stopped waiting for its synchronous standby");
}

struct pg_session *pg_session_new(PGconn *connection, void (*lost)(void *, struct pg_session *),
                                  void *arg)
{
    struct pg_session *session = g_new0(struct pg_session, 1);
    int fd = PQsocket(connection);

    session->connection = connection;
    session->lost = lost;
    session->lost_arg = arg;
    session->prepared = g_hash_table_new(nullptr, nullptr);
    session->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    timer_init(&session->deadline, on_deadline, session);
    event_assign(&session->readable, loop_base(), fd, EV_READ | EV_PERSIST, on_readable, session);
    event_assign(&session->writable, loop_base(), fd, EV_WRITE, on_writable, session);
    event_add(&session->readable, nullptr);
    PQsetNoticeReceiver(connection, on_notice, session);
    check(session, PQsetnonblocking(connection, 1) == 0 && PQenterPipelineMode(connection));
    return session;
}

void pg_session_free(struct pg_session *session)
{
    event_del(&session->readable);
    event_del(&session->writable);
    timer_stop(&session->deadline);
    PQfinish(session->connection);
    g_hash_table_unref(session->prepared);
    g_array_unref(session->steps);
    g_free(session->server_started);
    g_free(session->problem);
    g_free(session);
}

void pg_session_greeted(struct pg_session *session, const PGresult *greeting, bool has_presets)
{
    /* A pooler makes up the process id that it announces. */
    session->direct =
        pg_integer(greeting, 0, GREETING_BACKEND) == PQbackendPID(session->connection);
    session->server_started = g_strdup(pg_value(greeting, 0, GREETING_SERVER_STARTED));
    session->has_presets = has_presets && session->direct;
}

bool pg_session_has_presets(const struct pg_session *session)
{
    return session->has_presets;
}

const char *pg_session_options(const struct pg_session *session)
{
    return or_else(PQoptions(session->connection), "");
}

bool pg_session_is_direct(const struct pg_session *session)
{
    return session->direct;
}

void pg_session_on_notification(struct pg_session *session, callback *notified)
{
    session->notified = notified;
}

const char *pg_server_started(const struct pg_session *session)
{
    return session->server_started;
}

const char *pg_session_problem(const struct pg_session *session)
{
    return session->problem;
}

bool pg_session_broken(const struct pg_session *session)
{
    return session->broken;
}

bool pg_session_stalled(const struct pg_session *session)
{
    return session->stalled;
}

static void send_cancel(void *cancel)
{
    char ignored[256];

    PQcancel(cancel, ignored, sizeof ignored);
}

static void free_cancel(void *cancel)
{
    PQfreeCancel(cancel);
}

void pg_cancel(struct pg_session *session)
{
    PGcancel *cancel = PQgetCancel(session->connection);

    /* The request may arrive late, and must not hit the next transaction. */
    pg_session_retire(session, "its transaction was cancelled");
    if (cancel)
        loop_offload(send_cancel, free_cancel, cancel);
}
