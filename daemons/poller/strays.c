#include "daemons/poller/strays.h"

#include "common/http/client.h"
#include "daemons/poller/held.h"

#define MOST_STRAYS 16

struct stray {
    struct feed *feed;
    char *worker; /* a GRefString */
    int64_t open_until;
    bool too_large;
    int64_t asked_at;
};

static void stray_free(struct stray *stray)
{
    g_ref_string_release(stray->worker);
    g_free(stray);
}

static void enqueue(evutil_socket_t fd, short events, void *arg)
{
    struct stray *stray = arg;
    struct feed *feed = stray->feed;

    g_queue_push_tail(&feed->strays, stray);
    if (feed->strays.length > MOST_STRAYS)
        stray_free(g_queue_pop_head(&feed->strays));
    feed_soon(feed);
}

void strays_add(struct feed *feed, const char *worker, int64_t open_until, bool too_large)
{
    struct stray stray = {feed, nullptr, open_until, too_large};

    if (!feed->engine->dialect->list_locked)
        return;
    stray.worker = g_ref_string_new(worker);
    enqueue(-1, 0, g_memdup2(&stray, sizeof stray));
}

/* A job that is too large by itself becomes an incident; several come again, one by one. */
static void take_job(const struct stray *stray, json_object *item, bool only_one)
{
    struct fetched_job fetched = {};
    struct delivery delivery = {stray->worker, stray->asked_at, .unwanted = true};
    struct topic *topic;

    stray->feed->engine->dialect->read_job(item, &fetched);
    topic = g_hash_table_lookup(stray->feed->topics_by_name, or_else(fetched.job.type, ""));
    if (topic && stray->too_large) {
        topic->job_bytes = LARGEST_REPLY;
        topic->busy = true;
        fetched.job.fetched_for = topic->demand->fingerprint;
        delivery.unwanted = !only_one;
        delivery.too_large = true;
    }
    held_admit(topic, &fetched, &delivery);
}

static void on_listed(void *arg, const struct engine_reply *reply)
{
    struct stray *stray = arg;
    size_t count = reply->verdict == VERDICT_OK ? json_length(reply->body) : 0;

    for (size_t i = 0; i < count; i++)
        take_job(stray, json_object_array_get_idx(reply->body, i), count == 1);
    if (count == 0 && stray->asked_at < stray->open_until)
        event_base_once(loop_base(), -1, EV_TIMEOUT, enqueue, stray,
                        &(struct timeval){(stray->open_until - stray->asked_at) / SECOND + 1, 0});
    else
        stray_free(stray);
}

void strays_pump(struct feed *feed)
{
    struct stray *stray;

    while (engine_is_up(feed->engine) && (stray = g_queue_pop_head(&feed->strays))) {
        stray->asked_at = loop_now();
        feed->engine->dialect->list_locked(feed->engine, stray->worker, on_listed, stray);
    }
}
