#include "daemons/poller/report.h"

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/child/child.h"
#include "daemons/poller/fetch.h"

#define FIRST_RESEND 10
#define LONGEST_RESEND (30 * SECOND)
#define LONGEST_RENEWAL_WAIT (4 * SECOND)
#define MOST_DOUBLINGS 4

/* Unexplained failures, each followed by a renewal that worked, before an outcome is given up. */
#define MOST_STRIKES 2
#define STRIKE_WAIT 250
#define MOST_CONFLICTS 30

#define LONGEST_DETAIL 4000

static void advance(struct held *held, bool to_front);

static int64_t lock_period(const struct held *held)
{
    return held->topic->demand->config->lock;
}

static bool is_committed(const struct held *held)
{
    return held->outcome &&
           (held->outcome->kind == OUTCOME_COMPLETE || held->outcome->kind == OUTCOME_BPMN_ERROR);
}

/* Camunda 7 runs the process onward inside the request, for however long that takes. */
static int64_t report_timeout(const struct held *held)
{
    return held->topic->feed->engine->config->timeout << MIN(held->timeouts, MOST_DOUBLINGS);
}

static int64_t lock_wanted(const struct held *held)
{
    return lock_period(held) + (held->needs_long_lock ? report_timeout(held) : 0);
}

static void dequeue(struct held *held)
{
    if (held->queue)
        g_queue_unlink(g_steal_pointer(&held->queue), &held->link);
}

static void join_lane(struct held *held)
{
    GHashTable *lanes = held->topic->feed->lanes;

    held->lane = g_hash_table_lookup(lanes, held->job->instance_id);
    if (!held->lane) {
        held->lane = g_queue_new();
        g_hash_table_insert(lanes, g_strdup(held->job->instance_id), held->lane);
    }
    g_queue_push_tail(held->lane, held);
}

static void leave_lane(struct held *held)
{
    GQueue *lane = g_steal_pointer(&held->lane);

    if (!lane)
        return;
    g_queue_remove(lane, held);
    if (lane->length == 0)
        g_hash_table_remove(held->topic->feed->lanes, held->job->instance_id);
    else
        advance(g_queue_peek_head(lane), true);
}

static void finish(struct held *held, bool job_is_over)
{
    dequeue(held);
    timer_stop(&held->timer);
    leave_lane(held);
    held_finish(held, job_is_over);
}

static void pass_on_answer(const struct held *held, enum answer_kind answer, const char *detail)
{
    g_autofree char *cut = detail ? text_cut(detail, LONGEST_DETAIL) : nullptr;

    if (!is_committed(held))
        return;
    counter_add(held->topic->feed->answers[answer], 1);
    channel_send_lazily(child_peer(ROLE_EXECUTOR), MESSAGE_ANSWER,
                        &(struct answer){held->job->engine, held->job->id, answer_names[answer],
                                         cut,
                                         answer == ANSWER_ACCEPTED ? held->outcome->receipt : 0,
                                         g_get_monotonic_time()});
}

static void finish_gone(struct held *held)
{
    log_event(is_committed(held) ? LOG_INFO : LOG_DEBUG, "job_gone", JOB_FIELDS(held->job));
    pass_on_answer(held, ANSWER_GONE, nullptr);
    finish(held, true);
}

/* Neither engine checks who gives a job back, so that needs a lock which is surely ours. */
static bool nothing_to_say(const struct held *held)
{
    if (held->outcome->kind == OUTCOME_RETURNED || held->outcome->kind == OUTCOME_PUT_OFF)
        return held->lost || held->locked_until - loop_now() < lock_period(held) / 4;
    return held->outcome->kind == OUTCOME_FAILURE && held->lost;
}

static bool may_report(const struct held *held)
{
    if (!held->outcome || (held->lane && g_queue_peek_head(held->lane) != held))
        return false;
    /* A late failure would disturb whoever has the job now. */
    return is_committed(held) || held->locked_until > loop_now();
}

/* Puts the job in the queue for its next request, or sets its timer, or lets go of it. */
static void advance(struct held *held, bool to_front)
{
    struct feed *feed = held->topic->feed;
    int64_t now = loop_now();
    int64_t wake_at = held->lost || held->gone ? INT64_MAX : held->renew_at;

    if (held->request != REQUEST_NONE)
        return;
    if (held->outcome && held->gone) {
        finish_gone(held);
        return;
    }
    if (held->outcome && nothing_to_say(held)) {
        finish(held, false);
        return;
    }
    dequeue(held);
    if (now >= wake_at)
        held->queue = &feed->renewals;
    else if (may_report(held) && now >= held->report_at)
        held->queue = &feed->reports;
    else if (may_report(held))
        wake_at = MIN(wake_at, held->report_at);
    if (wake_at > now && wake_at < INT64_MAX)
        timer_start(&held->timer, wake_at - now);
    if (held->queue) {
        (to_front ? g_queue_push_head_link : g_queue_push_tail_link)(held->queue, &held->link);
        feed_soon(feed);
    }
}

static void on_timer(void *held)
{
    advance(held, false);
}

static void note_lock(struct held *held, int64_t locked_until)
{
    held->lost = false;
    held->locked_until = locked_until;
    held->renew_at = locked_until - lock_period(held) * 2 / 3;
}

void report_begin(struct held *held)
{
    held->link.data = held;
    timer_init(&held->timer, on_timer, held);
    note_lock(held, held->locked_until);
    if (held->resuming)
        held->renew_at = 0;
    advance(held, false);
}

void report_relocked(struct held *held, int64_t locked_until)
{
    held->relocked = held->request != REQUEST_NONE;
    note_lock(held, locked_until);
    advance(held, false);
}

void report_outcome_changed(struct held *held)
{
    held->attempts = held->strikes = 0;
    held->report_at = 0;
    if (is_committed(held) && held->topic->feed->engine->dialect->siblings_conflict) {
        join_lane(held);
        /* It may be back because completing it takes longer than its lock lasts. */
        held->needs_long_lock = held->outcome->replayed;
        if (held->needs_long_lock)
            held->renew_at = 0;
    }
    advance(held, false);
}

static void note_gone(struct held *held)
{
    held->gone = true;
    if (!held->at_executor)
        return;
    log_event(LOG_INFO, "job_cancelled", JOB_FIELDS(held->job));
    channel_send(child_peer(ROLE_EXECUTOR), MESSAGE_CANCEL, &(struct ticket){held->job->ticket});
}

/* The handler goes on; if another worker commits first, the record decides. */
static void note_lost(struct held *held)
{
    log_event(held->resuming ? LOG_DEBUG : LOG_WARNING, "lock_lost", JOB_FIELDS(held->job));
    held->lost = true;
}

static void after_renewal(struct held *held, bool answered)
{
    bool resumed = held->resuming && (answered || held->lost || held->gone);

    advance(held, true);
    if (resumed)
        held_resumed(held);
}

static void on_renewed(void *arg, const struct engine_reply *reply)
{
    struct held *held = arg;
    bool outdated = held->relocked;

    held->topic->feed->renewing--;
    held->request = REQUEST_NONE;
    held->relocked = false;
    feed_soon(held->topic->feed);
    if (reply->verdict == VERDICT_GONE) {
        note_gone(held);
    } else if (outdated) {
        /* The newer fetch has said all there is to say about the lock. */
    } else if (reply->verdict == VERDICT_OK) {
        note_lock(held, held->request_sent_at + held->request_lock);
        held->strikes += held->unexplained;
    } else if (reply->verdict == VERDICT_NOT_OURS || reply->verdict == VERDICT_LATER) {
        note_lost(held);
    } else {
        held->renew_at = loop_now() + MIN(lock_period(held) / 6, LONGEST_RENEWAL_WAIT);
        held->strikes = 0;
    }
    held->unexplained = false;
    after_renewal(held, outdated || reply->verdict == VERDICT_OK);
}

/* The job fails with this many retries left. Each of them replays the outcome. */
static void give_up_outcome(struct held *held, const struct engine_reply *reply, int64_t retries)
{
    const struct job_config *config = held->topic->demand->config;
    int64_t delay = backoff_delay(config->backoff, config->backoff_max, config->retries - retries);
    g_autofree char *text = nullptr;

    if (!is_committed(held)) {
        log_event(LOG_ERR, "report_refused", JOB_FIELDS(held->job), "reason", reply->summary);
        finish(held, false);
        return;
    }
    text = g_strdup_printf("the handler's writes are committed, but its outcome was refused: %s; "
                           "a retry sends the same outcome again (see lockstepctl jobs)",
                           reply->summary);
    log_event(LOG_ERR, "job_refused", JOB_FIELDS(held->job), "result", "committed", "outcome",
              retries ? "retry" : "incident", "retries", NUMBER(retries), "reason", reply->summary);
    pass_on_answer(held, ANSWER_REFUSED, or_else(reply->detail, reply->summary));
    held_set_outcome(held, &(struct outcome){.kind = OUTCOME_FAILURE,
                                             .message = text,
                                             .retries = retries,
                                             .retry_in = retries ? delay : 0});
}

static void resend(struct held *held, int64_t first_wait)
{
    held->report_at = loop_now() + backoff_delay(first_wait, LONGEST_RESEND, ++held->attempts);
    advance(held, false);
}

static void finish_accepted(struct held *held)
{
    log_event(LOG_DEBUG, "outcome_accepted", JOB_FIELDS(held->job));
    pass_on_answer(held, ANSWER_ACCEPTED, nullptr);
    if (held->outcome->kind == OUTCOME_FAILURE ? held->outcome->retries > 0
                                               : held->outcome->kind == OUTCOME_PUT_OFF)
        fetch_look_after(held->topic, held->outcome->retry_in);
    finish(held, held->outcome->kind == OUTCOME_COMPLETE);
}

/* A lock that nobody holds can be taken again, and the outcome then sent. */
static void on_not_ours(struct held *held)
{
    if (!is_committed(held) || held->lost || held->successor) {
        finish(held, false);
        return;
    }
    held->renew_at = 0;
    resend(held, FIRST_RESEND);
}

/* A failing model and a failing engine database look alike; a renewal tells them apart. */
static void on_unexplained(struct held *held, const struct engine_reply *reply)
{
    if (held->strikes >= MOST_STRIKES || held->lost) {
        give_up_outcome(held, reply, MAX(held->job->retries - 1, 0));
        return;
    }
    held->unexplained = true;
    held->renew_at = 0;
    resend(held, STRIKE_WAIT);
}

static void on_unanswered(struct held *held, const struct engine_reply *reply)
{
    /* An unlock that may have arrived must not be sent again: the job may be another's by now. */
    if (held->successor ||
        (held->outcome->kind == OUTCOME_RETURNED && reply->verdict == VERDICT_UNKNOWN)) {
        finish(held, false);
        return;
    }
    if (reply->timed_out && is_committed(held)) {
        held->timeouts++;
        held->needs_long_lock = true;
        held->renew_at = 0;
    }
    resend(held, FIRST_RESEND);
}

static void on_reported(void *arg, const struct engine_reply *reply)
{
    struct held *held = arg;

    held->topic->feed->reporting--;
    held->request = REQUEST_NONE;
    feed_soon(held->topic->feed);
    switch (reply->verdict) {
    case VERDICT_OK:
    case VERDICT_TOO_LARGE:
        finish_accepted(held);
        break;
    case VERDICT_GONE:
        finish_gone(held);
        break;
    case VERDICT_LATER:
        log_event(LOG_INFO, "outcome_put_off", JOB_FIELDS(held->job), "reason", reply->summary);
        finish(held, false);
        break;
    case VERDICT_NOT_OURS:
        on_not_ours(held);
        break;
    case VERDICT_CONFLICT:
        if (held->attempts < MOST_CONFLICTS)
            resend(held, FIRST_RESEND);
        else
            on_unexplained(held, reply);
        break;
    case VERDICT_FAILED:
        on_unexplained(held, reply);
        break;
    case VERDICT_REFUSED:
        give_up_outcome(held, reply, 0);
        break;
    default:
        held->suspect = reply->verdict != VERDICT_AWAY;
        (reply->forbidden ? on_unexplained : on_unanswered)(held, reply);
    }
}

static struct held *next_in(GQueue *queue, int64_t in_flight, const struct engine *engine)
{
    if (queue->length == 0 || in_flight >= engine->config->connections || !engine_admits(engine))
        return nullptr;
    /* Whether the engine is back is better tried with something that has not failed before. */
    for (const GList *link = queue->head; link; link = link->next) {
        struct held *held = link->data;

        if (engine_is_up(engine) || !held->suspect)
            return held;
    }
    return nullptr;
}

static void send_renewal(struct feed *feed, struct held *held)
{
    /* The job may be another worker's by now, and the renewal would not tell. */
    if (feed->engine->dialect->anonymous_locks && loop_now() >= held->locked_until) {
        note_lost(held);
        after_renewal(held, false);
        return;
    }
    dequeue(held);
    feed->renewing++;
    held->request = REQUEST_RENEWAL;
    held->request_sent_at = loop_now();
    held->request_lock = lock_wanted(held);
    feed->engine->dialect->renew(feed->engine, &(struct claim){held->job, held->worker},
                                 held->request_lock, on_renewed, held);
}

static void send_report(struct feed *feed, struct held *held)
{
    struct claim claim = {held->job, held->worker};

    /* Its lock may have run out in the queue. */
    if (nothing_to_say(held) || !may_report(held)) {
        advance(held, false);
        return;
    }
    dequeue(held);
    feed->reporting++;
    held->request = REQUEST_REPORT;
    /* A deferral has the name under which the job was handed over, and could not be resumed under
     * another. */
    if (held->outcome->kind == OUTCOME_PUT_OFF && !same(held->worker, held->job->worker))
        held->outcome->kind = OUTCOME_RETURNED;
    if (held->outcome->kind == OUTCOME_PUT_OFF)
        feed->engine->dialect->renew(feed->engine, &claim, held->outcome->retry_in, on_reported,
                                     held);
    else
        feed->engine->dialect->report(feed->engine, &claim, held->outcome, report_timeout(held),
                                      on_reported, held);
}

void report_pump(struct feed *feed)
{
    struct held *held;

    while ((held = next_in(&feed->renewals, feed->renewing, feed->engine)))
        send_renewal(feed, held);
    while ((held = next_in(&feed->reports, feed->reporting, feed->engine)))
        send_report(feed, held);
}
