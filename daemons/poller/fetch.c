#include "daemons/poller/fetch.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/http/client.h"
#include "daemons/poller/held.h"
#include "daemons/poller/strays.h"

#define POLL_JOBS 2
#define BATCH_BYTES (4 * MIB)
#define MOST_FETCHES 4

/* A job counts until the engine has answered its outcome, so this must cover that round trip. */
#define WINDOW_PER_CONNECTION 128
#define WINDOW_BYTES (64 * MIB)

/* For an engine, or a proxy, that answers long polls at once. */
#define LEAST_POLL_INTERVAL 250

/* Polls that end this close together wait for each other, and go on as one. */
#define MERGE_SPAN 100

#define FIRST_RETRY 250
#define LONGEST_RETRY (10 * SECOND)
#define FARTHEST_LOOK MINUTE

struct asked {
    struct topic *topic;
    char fingerprint[FINGERPRINT_SIZE];
};

struct order {
    struct feed *feed;
    GArray *asked;
    char *worker; /* a GRefString, shared with the jobs */
    int64_t most, wait, sent_at;
};

static const char *host_name(void)
{
    static char *name;

    if (!name)
        name = g_strdup_printf("lockstep-%.64s", g_get_host_name());
    return name;
}

/* Locks have no fencing, so a job that comes twice must come under two names. */
static char *new_worker_id(void)
{
    g_autofree char *id =
        g_strdup_printf("%s-%08x%08x", host_name(), g_random_int(), g_random_int());

    return g_ref_string_new(id);
}

static int64_t window_room(const struct feed *feed)
{
    if (feed->held_bytes >= WINDOW_BYTES)
        return 0;
    return MAX(WINDOW_PER_CONNECTION * poller.config->database.pool, 2 * poller.total_limit) -
           g_hash_table_size(feed->held) - feed->reserved;
}

static bool has_room(const struct topic *topic)
{
    return topic_wanted(topic) && topic->demand->at_executor < topic->demand->limit &&
           window_room(topic->feed) > 0 && loop_now() >= topic->resume_at;
}

/* 0 while it is better to wait for more room: a fetch costs much the same whatever its size. */
static int64_t batch_size(const struct topic *topic)
{
    const struct demand *demand = topic->demand;
    int64_t largest = CLAMP(BATCH_BYTES / MAX(topic->job_bytes, 1), 1, LARGEST_FETCH);
    int64_t worthwhile = MIN(MIN(demand->limit, poller.total_limit), largest) / 4;
    int64_t window = window_room(topic->feed);
    int64_t shared = poller.total_limit - poller.at_executor - topic->feed->reserved;
    int64_t credit = MIN(demand->limit - demand->at_executor, shared);

    if (window < worthwhile)
        return 0;
    /* A type with nothing at the executor is never shut out by the others. */
    if (demand->at_executor == 0)
        credit = MAX(credit, 1);
    else if (credit < worthwhile)
        return 0;
    return MIN(MIN(credit, window), largest);
}

static const struct asked *find_asked(const struct order *order, const char *type)
{
    for (unsigned i = 0; i < order->asked->len; i++) {
        const struct asked *asked = &g_array_index(order->asked, struct asked, i);

        if (same(asked->topic->demand->config->name, type))
            return asked;
    }
    return nullptr;
}

static void take_jobs(const struct order *order, json_object *jobs)
{
    /* A poll's jobs were locked just before its reply, a plain fetch's some time after it left. */
    struct delivery delivery = {order->worker, order->wait ? loop_now() : order->sent_at};
    json_object *item;

    JSON_EACH (item, jobs) {
        struct fetched_job fetched = {};
        const struct asked *asked;

        order->feed->engine->dialect->read_job(item, &fetched);
        asked = find_asked(order, fetched.job.type);
        if (asked) {
            asked->topic->busy |= (int64_t)json_length(jobs) >= order->most;
            fetched.job.fetched_for = asked->fingerprint;
        }
        held_admit(asked ? asked->topic : nullptr, &fetched, &delivery);
    }
}

/* Each topic then tries by itself, so that one which the engine refuses does not stop the rest. */
static void note_failure(struct topic *topic, const struct order *order,
                         const struct engine_reply *reply)
{
    g_autofree char *problem = nullptr;

    topic->busy = true;
    if (reply->verdict == VERDICT_AWAY || reply->verdict == VERDICT_UNKNOWN ||
        order->asked->len > 1)
        return;
    /* Its jobs come again when their locks run out, and must then come one by one. */
    if (reply->verdict == VERDICT_TOO_LARGE)
        topic->job_bytes = LARGEST_REPLY;
    if (reply->verdict == VERDICT_CONFLICT) {
        topic->resume_at = loop_now() + backoff_delay(FIRST_RETRY / 25, SECOND, ++topic->failures);
        return;
    }
    topic->resume_at = loop_now() + backoff_delay(FIRST_RETRY, LONGEST_RETRY, ++topic->failures);
    /* What an engine says of a fetch is about our request, and holds no business data. */
    problem = g_strjoin(": ", reply->summary, reply->detail, nullptr);
    if (!same(topic->problem, problem))
        log_event(LOG_ERR, "fetch_failed", "engine", topic->feed->engine->config->name, "type",
                  topic->demand->config->name, "reason", problem);
    replace_text(&topic->problem, problem);
}

static void end_for_topic(struct topic *topic, const struct order *order,
                          const struct engine_reply *reply)
{
    if (order->wait)
        topic->polling = false;
    else
        topic->fetching = false;
    if (reply->verdict != VERDICT_OK) {
        note_failure(topic, order, reply);
        return;
    }
    topic->failures = 0;
    g_clear_pointer(&topic->problem, g_free);
    if (order->wait && json_length(reply->body) == 0)
        topic->resume_at = order->sent_at + MIN(order->wait, LEAST_POLL_INTERVAL);
}

static void on_fetched(void *arg, const struct engine_reply *reply)
{
    struct order *order = arg;
    struct feed *feed = order->feed;

    if (order->wait) {
        g_queue_remove(&feed->polls, order);
    } else {
        feed->fetches--;
        feed->reserved -= order->most;
    }
    for (unsigned i = 0; i < order->asked->len; i++)
        end_for_topic(g_array_index(order->asked, struct asked, i).topic, order, reply);
    if (reply->verdict == VERDICT_OK)
        take_jobs(order, reply->body);
    else if (reply->verdict == VERDICT_UNKNOWN || reply->verdict == VERDICT_TOO_LARGE)
        strays_add(feed, order->worker, order->sent_at + order->wait,
                   reply->verdict == VERDICT_TOO_LARGE);
    g_ref_string_release(order->worker);
    g_array_unref(order->asked);
    g_free(order);
    feed_soon(feed);
}

static struct order *send_order(struct feed *feed, struct topic *const *topics, unsigned count,
                                int64_t most, int64_t wait)
{
    struct order *order = g_new(struct order, 1);
    g_autofree struct fetch_topic *wanted = g_new(struct fetch_topic, count);

    *order = (struct order){
        feed,      g_array_new(FALSE, FALSE, sizeof(struct asked)), new_worker_id(), most, wait,
        loop_now()};
    for (unsigned i = 0; i < count; i++) {
        const struct demand *demand = topics[i]->demand;
        struct asked asked = {topics[i]};

        memcpy(asked.fingerprint, demand->fingerprint, FINGERPRINT_SIZE);
        g_array_append_val(order->asked, asked);
        wanted[i] = (struct fetch_topic){demand->config, demand->variables, demand->wants_headers};
    }
    feed->engine->dialect->fetch(
        feed->engine, &(struct fetch){order->worker, host_name(), wanted, count, most, wait},
        on_fetched, order);
    return order;
}

static void fetch_busy_topics(struct feed *feed)
{
    unsigned count = feed->topics->len, first = feed->turn;

    for (unsigned i = 0; i < count && feed->fetches < MOST_FETCHES; i++) {
        struct topic *topic = feed->topics->pdata[(first + i) % count];
        int64_t size = topic->busy && !topic->fetching && has_room(topic) ? batch_size(topic) : 0;

        if (size <= 0 || !engine_admits(feed->engine))
            continue;
        feed->turn = (first + i + 1) % count;
        feed->fetches++;
        feed->reserved += size;
        topic->fetching = true;
        topic->busy = false; /* until a full reply says otherwise */
        send_order(feed, &topic, 1, size, 0);
    }
}

/* How long a new poll should last to end with the open ones, or 0 if one of those ends now. */
static int64_t poll_length(const struct feed *feed)
{
    int64_t length = feed->engine->config->poll;

    for (GList *link = feed->polls.head; link && feed->engine->dialect->shares_polls;
         link = link->next) {
        const struct order *poll = link->data;
        int64_t left = poll->sent_at + poll->wait - loop_now();

        if (ABS(left) < MERGE_SPAN / 2)
            return 0;
        if (left > 0)
            length = left;
    }
    return length;
}

/* Returns when to be called again, or INT64_MAX. */
static int64_t poll_idle_topics(struct feed *feed)
{
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    struct topic *topic;
    int64_t wait;
    unsigned step;

    ARRAY_EACH (topic, feed->topics) {
        if (!topic->busy && !topic->fetching && !topic->polling && has_room(topic))
            g_ptr_array_add(idle, topic);
    }
    if (idle->len == 0 || !engine_is_up(feed->engine) || !engine_admits(feed->engine))
        return INT64_MAX;
    wait = poll_length(feed);
    if (wait == 0)
        return loop_now() + MERGE_SPAN / 2;
    ARRAY_EACH (topic, idle)
        topic->polling = true;
    step = feed->engine->dialect->shares_polls ? idle->len : 1;
    for (unsigned i = 0; i < idle->len; i += step)
        g_queue_push_tail(&feed->polls, send_order(feed, (struct topic **)idle->pdata + i, step,
                                                   POLL_JOBS, wait));
    return INT64_MAX;
}

void fetch_pump(struct feed *feed)
{
    const struct topic *topic;
    int64_t now = loop_now(), wake_at;

    fetch_busy_topics(feed);
    wake_at = poll_idle_topics(feed);
    ARRAY_EACH (topic, feed->topics) {
        if (topic->resume_at > now)
            wake_at = MIN(wake_at, topic->resume_at);
    }
    if (wake_at < INT64_MAX)
        timer_start(&feed->wake, wake_at - now);
}

static void look(evutil_socket_t fd, short events, void *arg)
{
    struct topic *topic = arg;

    topic->busy = true;
    feed_soon(topic->feed);
}

void fetch_look_after(struct topic *topic, int64_t delay)
{
    int64_t later = delay + 20; /* the engine counts from a little after our request left */

    if (delay <= FARTHEST_LOOK)
        event_base_once(loop_base(), -1, EV_TIMEOUT, look, topic,
                        &(struct timeval){later / SECOND, later % SECOND * 1000});
}
