#include "daemons/poller/feed.h"

#include "common/child/child.h"
#include "daemons/poller/fetch.h"
#include "daemons/poller/report.h"
#include "daemons/poller/strays.h"

/* A drain does not wait out an outage: what is committed will be replayed. */
#define DRAIN_PATIENCE (3 * SECOND)

struct poller poller;

const char *const answer_names[ANSWER_KINDS] = {"accepted", "gone", "refused"};

static bool feed_drained(const struct feed *feed)
{
    return engine_downtime(feed->engine) > DRAIN_PATIENCE ||
           (g_hash_table_size(feed->held) == 0 && feed->fetches == 0 && feed->polls.length == 0);
}

static bool all_drained(void)
{
    const struct feed *feed;

    ARRAY_EACH (feed, poller.feeds) {
        if (!feed_drained(feed))
            return false;
    }
    return poller.at_executor == 0;
}

static void pump(void *arg)
{
    struct feed *feed = arg;

    report_pump(feed);
    if (!child_draining()) {
        strays_pump(feed);
        fetch_pump(feed);
    } else if (all_drained()) {
        child_finish();
    } else {
        timer_start(&feed->wake, DRAIN_PATIENCE / 10);
    }
}

static void add_topics(struct feed *feed)
{
    const struct job_config *config;

    ARRAY_EACH (config, poller.config->jobs) {
        struct topic *topic;

        if (!config_job_uses(config, feed->engine->config))
            continue;
        topic = g_new0(struct topic, 1);
        topic->feed = feed;
        topic->demand = g_hash_table_lookup(poller.demands, config->name);
        g_ptr_array_add(feed->topics, topic);
        g_hash_table_insert(feed->topics_by_name, (char *)config->name, topic);
    }
}

static struct feed *feed_new(const struct engine_config *config)
{
    struct feed *feed = g_new0(struct feed, 1);

    feed->engine = engine_new(config);
    feed->topics = g_ptr_array_new();
    feed->topics_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    feed->held = g_hash_table_new(g_str_hash, g_str_equal);
    feed->lanes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    for (int answer = 0; answer < ANSWER_KINDS; answer++)
        feed->answers[answer] = counter_new(METRIC_ANSWERS, config->name, answer_names[answer]);
    timer_init(&feed->pump, pump, feed);
    timer_init(&feed->wake, pump, feed);
    add_topics(feed);
    engine_watch(feed->engine, pump, feed);
    return feed;
}

void feeds_create(void)
{
    const struct engine_config *engine;
    const struct job_config *job;

    poller.demands = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (job, poller.config->jobs) {
        struct demand *demand = g_new0(struct demand, 1);

        demand->config = job;
        g_hash_table_insert(poller.demands, (char *)job->name, demand);
    }
    poller.feeds = g_ptr_array_new();
    ARRAY_EACH (engine, poller.config->engines)
        g_ptr_array_add(poller.feeds, feed_new(engine));
}

void feed_soon(struct feed *feed)
{
    timer_soon(&feed->pump);
}

void feeds_soon(void)
{
    struct feed *feed;

    ARRAY_EACH (feed, poller.feeds)
        feed_soon(feed);
    if (child_draining() && poller.feeds->len == 0)
        child_finish();
}

bool topic_wanted(const struct topic *topic)
{
    return topic->demand->limit > 0 && !topic->demand->paused && !child_draining();
}

struct topic *topic_find(const char *engine, const char *type)
{
    const struct feed *feed;

    ARRAY_EACH (feed, poller.feeds) {
        if (same(feed->engine->config->name, engine))
            return g_hash_table_lookup(feed->topics_by_name, type);
    }
    return nullptr;
}
