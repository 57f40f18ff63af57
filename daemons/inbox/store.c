#include "daemons/inbox/store.h"

#include "common/base/log.h"
#include "common/child/child.h"
#include "common/child/metrics.h"

#define UNDIVIDED 4
#define LARGEST_BATCH 500
#define BATCH_BYTES (8 * MIB)
#define MOST_WAITING 10000
#define MOST_WAITING_BYTES (64 * MIB)

/* A sender should hear of an outage before its own timeout. */
#define DEADLINE (10 * SECOND)

struct arrival {
    struct envelope envelope;
    json_object *event;
    int64_t bytes;
    bool alone; /* its batch failed, and it may be why */
};

/* One batch at a time: that keeps records in order, and two would each be half the size. */
static GQueue waiting, storing;
static int64_t held_bytes, count_began;
static json_object *pending; /* by source */
static struct pg_session *session;
static struct timer count_rest;

static void arrival_free(struct arrival *arrival)
{
    held_bytes -= arrival->bytes;
    json_object_put(arrival->event);
    if (arrival->envelope.record)
        record_free(arrival->envelope.record);
    g_free(arrival);
}

static void refuse(struct arrival *arrival, int status, const char *why)
{
    respond_problem(arrival->envelope.request, status, why);
    arrival_free(arrival);
}

/* Refuses the requests among them. Records stay, in their order. */
static void refuse_requests(void)
{
    for (GList *link = waiting.head, *next; link; link = next) {
        struct arrival *arrival = link->data;

        next = link->next;
        if (arrival->envelope.request) {
            g_queue_delete_link(&waiting, link);
            refuse(arrival, 503, "the database is away");
        }
    }
}

bool store_has_room(void)
{
    return pg_pool_up(inbox.pool) && waiting.length < LARGEST_BATCH && held_bytes < 2 * BATCH_BYTES;
}

int64_t store_backlog(void)
{
    return waiting.length + storing.length;
}

bool store_is_idle(void)
{
    return storing.length == 0 && (waiting.length == 0 || pg_pool_down(inbox.pool));
}

void store_add(const struct envelope *envelope, json_object *event)
{
    struct arrival *arrival = g_new(struct arrival, 1);

    *arrival =
        (struct arrival){*envelope, event, json_object_get_string_len(json_member(event, "body"))};
    held_bytes += arrival->bytes;
    if (envelope->request && (waiting.length >= MOST_WAITING ||
                              (waiting.length > 0 && held_bytes > MOST_WAITING_BYTES))) {
        refuse(arrival, 503, "more is arriving than the database can store");
        return;
    }
    g_queue_push_tail(&waiting, arrival);
    inbox_soon(nullptr);
}

static void answer_request(struct evhttp_request *request, const char *id, const char *status,
                           int code)
{
    g_autoptr(json_object) answer = json_object_new_object();

    json_set_string(answer, "id", id);
    json_set_string(answer, "status", status);
    respond_json(request, code, json_text(answer));
}

static void acknowledge(struct arrival *arrival, bool duplicate)
{
    const struct envelope *envelope = &arrival->envelope;
    json_object *event = arrival->event;
    const char *source = json_string(event, "source");
    const char *problem = json_string(event, "problem");
    const char *status = problem ? "dead" : "pending";

    metrics_count(METRIC_INBOX_DUPLICATES, source, nullptr, duplicate);
    json_set_integer(pending, source, json_integer(pending, source) + (!duplicate && !problem));
    log_event(problem ? LOG_WARNING : LOG_INFO,
              duplicate ? "callback_duplicate" : "callback_stored", "source", source, "business_id",
              json_string(event, "business_id"), "id", json_string(event, "event_id"),
              "correlation_id", json_string(event, "correlation_id"), "reason", problem);
    if (envelope->record)
        broker_for(envelope->consumer->endpoint)->acknowledge(envelope->consumer, envelope->record);
    else
        answer_request(envelope->request, json_string(event, "event_id"),
                       duplicate ? "duplicate" : status, duplicate ? 200 : 202);
    arrival_free(arrival);
}

/* A record cannot be refused, and must not stop those behind it. */
static void strip_ids(json_object *event)
{
    static const char *const ids[] = {"event_type", "business_id", "correlation_key"};
    g_autofree char *id = g_uri_escape_string(json_string(event, "event_id"), "/@", FALSE);

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        json_object_object_del(event, ids[i]);
    json_object_object_del(json_section(event, "forward"), "result");
    json_set_string(event, "event_id", id);
    json_set_string(event, "problem", "the database cannot hold its ids or its result");
}

/*
 * A deadlock with another host's batch, one event that the database's encoding cannot hold, or two
 * ids that it cannot tell apart.
 */
static bool split_batch(const struct pg_reply *reply)
{
    const char *sqlstate = pg_sqlstate(reply->result);
    struct arrival *arrival = g_queue_peek_head(&storing);

    if (!g_str_has_prefix(sqlstate, "22") && !g_str_has_prefix(sqlstate, "40") &&
        !same(sqlstate, "21000"))
        return false;
    if (storing.length == 1 && g_str_has_prefix(sqlstate, "22")) {
        if (arrival->envelope.record)
            strip_ids(arrival->event);
        else
            refuse(g_queue_pop_head(&storing), 422, "the database cannot hold the event's ids");
    }
    while ((arrival = g_queue_pop_tail(&storing))) {
        arrival->alone = true;
        g_queue_push_head(&waiting, arrival);
    }
    return true;
}

static void on_stored(void *arg, const struct pg_reply *reply)
{
    GQueue stored = G_QUEUE_INIT;
    struct arrival *arrival;

    if (reply->status == PG_FAILED && !split_batch(reply))
        pg_pool_distrust(inbox.pool, reply->result);
    while ((arrival = g_queue_pop_tail(&storing))) {
        if (reply->status == PG_COMMITTED)
            g_queue_push_head(&stored, arrival);
        else if (arrival->envelope.record)
            g_queue_push_head(&waiting, arrival);
        else
            refuse(arrival, 503, "the database is away");
    }
    pg_pool_give(inbox.pool, g_steal_pointer(&session));
    store_pump(); /* so that the database is not idle while these are answered */
    for (int row = 0; stored.length > 0; row++)
        acknowledge(g_queue_pop_head(&stored), pg_integer(reply->result, row, 0) > 0);
    channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_EVENTS, nullptr);
}

/*
 * Senders wait for their answers and then send again. In two even groups, one is answered and read
 * while the other is stored; left alone they gather in one, and we and the database take turns.
 */
static unsigned batch_size(void)
{
    static unsigned last;

    return last = MIN(waiting.length,
                      CLAMP((waiting.length + last + 1) / 2, UNDIVIDED, LARGEST_BATCH));
}

static void store_batch(void)
{
    static struct pg_statement statement = {"select lockstep.inbox_store($1)"};
    g_autoptr(json_object) events = json_object_new_array();
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned size = batch_size();
    int64_t bytes = 0;

    for (GList *link = waiting.head, *next; link && storing.length < size && bytes < BATCH_BYTES;
         link = next) {
        struct arrival *arrival = link->data;
        bool repeats = !g_hash_table_add(ids, (char *)json_string(arrival->event, "event_id"));

        next = link->next;
        /* One statement cannot write a row twice. Records keep their order; a request is passed. */
        if (repeats && arrival->envelope.record)
            break;
        if (repeats)
            continue;
        g_queue_unlink(&waiting, link);
        g_queue_push_tail_link(&storing, link);
        json_object_array_add(events, json_object_get(arrival->event));
        bytes += arrival->bytes;
        if (arrival->alone)
            break;
    }
    session = pg_pool_take(inbox.pool);
    pg_begin_read_committed(session);
    pg_query(session, &statement, 1, (const char *[]){json_text(events)});
    pg_commit(session, DEADLINE, on_stored, nullptr);
}

static void on_counted(void *arg, const struct pg_reply *reply)
{
    if (reply->status == PG_COMMITTED) {
        json_object_put(pending);
        pending = json_from(or_else(pg_value(reply->result, 0, 0), "{}"));
    }
    /* With a long queue, counting takes at most a fiftieth of the time. */
    timer_start(&count_rest, MAX(SECOND, (loop_now() - count_began) * 50));
    pg_pool_give(inbox.pool, g_steal_pointer(&session));
}

static void count_pending(void)
{
    static struct pg_statement statement = {
        "select json_object_agg(source, count) from (select source, count(*) from "
        "lockstep.inbox_queue group by 1) as counts"};

    count_began = loop_now();
    session = pg_pool_take(inbox.pool);
    pg_query(session, &statement, 0, nullptr);
    pg_commit(session, DEADLINE, on_counted, nullptr);
}

void store_pump(void)
{
    if (pg_pool_down(inbox.pool))
        refuse_requests();
    if (session || pg_pool_idle(inbox.pool) == 0)
        return;
    if (!timer_running(&count_rest))
        count_pending();
    else if (waiting.length > 0)
        store_batch();
}

int64_t store_pending(const char *source)
{
    int64_t sum = 0;

    json_object_object_foreach (pending, name, count)
        sum += !source || same(source, name) ? json_object_get_int64(count) : 0;
    return sum;
}

void store_init(void)
{
    const struct source_config *source;

    pending = json_object_new_object();
    timer_init(&count_rest, inbox_soon, nullptr);
    ARRAY_EACH (source, inbox.config->sources)
        metrics_count(METRIC_INBOX_DUPLICATES, source->handler.name, nullptr, 0);
}
