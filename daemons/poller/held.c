#include "daemons/poller/held.h"

#include "common/base/log.h"
#include "common/child/child.h"
#include "common/engine/commands.h"
#include "common/http/trace.h"
#include "daemons/poller/report.h"

#define LONGEST_BUSINESS_ID 255

/* When to resume a job that could not be: one that is still being let go of, and any other. */
#define RESUME_SOON 50
#define RESUME_LATER (2 * SECOND)

/* Those at the executor, or waiting for the next one, by ticket. */
static GHashTable *handed;

static void count_at_executor(struct held *held, int change)
{
    held->at_executor = change > 0;
    held->topic->demand->at_executor += change;
    poller.at_executor += change;
}

static void hand_over(struct held *held)
{
    static int64_t last_ticket;

    if (!handed)
        handed = g_hash_table_new(g_int64_hash, g_int64_equal);
    held->job->ticket = ++last_ticket;
    g_hash_table_insert(handed, &held->job->ticket, held);
    count_at_executor(held, 1);
    channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_JOB, held->job);
}

struct held *held_at_executor(int64_t ticket)
{
    return handed ? g_hash_table_lookup(handed, &ticket) : nullptr;
}

static void count_bytes(struct held *held, const char *text)
{
    int64_t bytes = text ? (int64_t)strlen(text) : 0;

    held->bytes += bytes;
    held->topic->feed->held_bytes += bytes;
}

void held_set_outcome(struct held *held, const struct outcome *outcome)
{
    struct outcome *copy = message_copy(MESSAGE_OUTCOME, outcome);

    if (held->at_executor) {
        g_hash_table_remove(handed, &held->job->ticket);
        count_at_executor(held, -1);
        feeds_soon();
    }
    count_bytes(held, outcome->variables);
    g_free(held->outcome);
    held->outcome = copy;
    report_outcome_changed(held);
}

static void give_back(struct held *held)
{
    held_set_outcome(held, &(struct outcome){.kind = OUTCOME_RETURNED});
}

static void hold(struct held *held)
{
    g_hash_table_insert(held->topic->feed->held, (char *)held->job->id, held);
    held->topic->demand->held++;
    count_bytes(held, held->job->variables);
    report_begin(held);
}

static void tell_unresumed(const struct job *job, bool gone, int64_t again_in)
{
    channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_UNRESUMED,
                 &(struct unresumed){job->id, gone, again_in});
}

void held_resume(const struct job *job)
{
    struct topic *topic = topic_find(job->engine, job->type);
    struct held *held;

    if (!topic || topic->demand->paused || child_draining() || !engine_is_up(topic->feed->engine)) {
        tell_unresumed(job, false, RESUME_LATER);
        return;
    }
    if (g_hash_table_contains(topic->feed->held, job->id)) {
        tell_unresumed(job, false, RESUME_SOON);
        return;
    }
    held = g_new(struct held, 1);
    *held = (struct held){message_copy(MESSAGE_JOB, job), topic,
                          g_ref_string_new(or_else(job->worker, "")), .resuming = true,
                          .locked_until = loop_now() + job->resumed};
    hold(held);
}

void held_resumed(struct held *held)
{
    held->resuming = false;
    if (held->gone || held->lost || child_draining()) {
        tell_unresumed(held->job, held->gone, RESUME_LATER);
        give_back(held);
    } else {
        hand_over(held);
    }
}

static void begin(struct held *held, bool wanted)
{
    hold(held);
    if (wanted && topic_wanted(held->topic))
        hand_over(held);
    else
        give_back(held);
}

static void held_free(struct held *held)
{
    if (!held)
        return;
    g_ref_string_release(held->worker);
    g_free(held->outcome);
    g_free(held->job);
    g_free(held);
}

void held_finish(struct held *held, bool job_is_over)
{
    struct feed *feed = held->topic->feed;
    struct held *successor = held->successor;

    g_hash_table_remove(feed->held, held->job->id);
    held->topic->demand->held--;
    feed->held_bytes -= held->bytes;
    held_free(held);
    if (successor && !job_is_over)
        begin(successor, true);
    else
        held_free(successor);
    feed_soon(feed);
}

/* Our lock ran out and we got the job again: the work goes on, under the new lock. */
static void meet_again(struct held *held, struct held *again)
{
    if (held->request == REQUEST_REPORT) {
        held_free(held->successor);
        held->successor = again;
        return;
    }
    g_ref_string_release(held->worker);
    held->worker = g_ref_string_acquire(again->worker);
    report_relocked(held, again->locked_until);
    held_free(again);
}

static const char *business_id(const struct job_config *config, const struct fetched_job *fetched)
{
    json_object *value =
        config->business_id ? json_member(fetched->variables, config->business_id) : nullptr;
    const char *text = json_object_get_string(value);

    return or_else(text, fetched->job.business_key);
}

static struct job *complete_job(struct topic *topic, const struct fetched_job *fetched,
                                const struct delivery *delivery)
{
    const struct demand *demand = topic->demand;
    struct job job = fetched->job;
    g_autofree char *trace = g_strdup(json_string(fetched->variables, TRACE_VARIABLE));
    int64_t bytes;

    job.engine = topic->feed->engine->config->name;
    job.cluster = topic->feed->engine->cluster;
    job.business_id = business_id(demand->config, fetched);
    job.worker = delivery->worker;
    job.correlation_id = traceparent_checked(trace);
    json_object_object_del(fetched->variables, TRACE_VARIABLE);
    job.variables = json_text(fetched->variables);
    job.headers = demand->wants_headers && fetched->headers ? json_text(fetched->headers) : nullptr;
    job.problem = fetched->problem;
    job.start_event = fetched->start_event;
    if (job.business_id && g_utf8_strlen(job.business_id, -1) > LONGEST_BUSINESS_ID) {
        job.business_id = nullptr;
        job.problem =
            "the job's business id has more than " G_STRINGIFY(LONGEST_BUSINESS_ID) " characters";
    }
    if (job.retries < 0)
        job.retries = demand->config->retries;
    bytes = (int64_t)(strlen(job.variables) + strlen(or_else(job.headers, "")));
    topic->job_bytes = MAX(bytes, topic->job_bytes - topic->job_bytes / 8);
    if (delivery->too_large || bytes > LARGEST_VARIABLES) {
        job.variables = job.headers = nullptr;
        job.problem = "the job's variables are larger than the limit of 16 MiB";
    }
    return message_copy(MESSAGE_JOB, &job);
}

static void admit(struct topic *topic, const struct fetched_job *fetched,
                  const struct delivery *delivery)
{
    struct held *known = g_hash_table_lookup(topic->feed->held, fetched->job.id);
    struct held *held = g_new0(struct held, 1);

    held->topic = topic;
    held->job = complete_job(topic, fetched, delivery);
    held->worker = g_ref_string_acquire(delivery->worker);
    held->locked_until = delivery->locked_at + topic->demand->config->lock;
    if (known)
        meet_again(known, held);
    else
        begin(held, !delivery->unwanted);
}

void held_admit(struct topic *topic, struct fetched_job *fetched, const struct delivery *delivery)
{
    if (topic && fetched->job.id && fetched->job.instance_id)
        admit(topic, fetched, delivery);
    else
        log_event(LOG_WARNING, "job_ignored", JOB_FIELDS(&fetched->job), "reason",
                  "it lacks an id, or is of a type that was not asked for");
    json_object_put(fetched->variables);
    json_object_put(fetched->headers);
    g_free(fetched->problem);
    g_free(fetched->start_event);
}

static int by_ticket(const void *a, const void *b)
{
    int64_t first = ((const struct held *)a)->job->ticket;
    int64_t second = ((const struct held *)b)->job->ticket;

    return (first > second) - (first < second);
}

static void each_handed(void (*visit)(struct held *held))
{
    g_autoptr(GList) all =
        handed ? g_list_sort(g_hash_table_get_values(handed), by_ticket) : nullptr;

    for (const GList *link = all; link; link = link->next)
        visit(link->data);
}

static void count_death(struct held *held)
{
    held->job->deaths++;
    held->job->deaths_alone += held->runs_alone;
    held->runs_alone = false;
}

void held_executor_left(void)
{
    each_handed(count_death);
}

static void hand_over_again(struct held *held)
{
    if (held->gone)
        give_back(held);
    else
        channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_JOB, held->job);
}

void held_executor_joined(void)
{
    each_handed(hand_over_again);
}

void held_return_waiting(void)
{
    each_handed(give_back);
}
