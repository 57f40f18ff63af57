/* Kafka, through librdkafka. Its threads do the work, and wake the loop through a pipe. */
#include "common/base/log.h"
#include "common/broker/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <librdkafka/rdkafka.h>
#include <sysexits.h>
#include <unistd.h>

#define PROBE_TIMEOUT 2000
#define PROBE_AGAIN 500
#define BARRED_FOR MINUTE
#define LONGEST_ERROR 512

/* Earlier versions send their nonce twice, which Kafka 4 no longer forgives. */
#define SCRAM_MENDED 0x02060100

struct kafka {
    struct broker_client client;
    rd_kafka_t *handle;
    rd_kafka_queue_t *events, *records;
    int pipe[2];
    struct event woken;
    char **topics; /* a consumer's */

    /* The library tells of trouble but not of its end, so the cluster is asked. */
    struct timer probe_timer;
    bool probing;
    char *verdict; /* the probe's; NULL if all is well */
    bool reached;
    char *trouble;
    bool is_refused;
    int64_t barred_until; /* a consumer that may not read is told so only now and then */

    callback *closed;
};

struct receipt {
    publish_done *done;
    void *arg;
};

static const char *const publisher_defaults[][2] = {
    {"enable.idempotence", "true"},
    {"acks", "all"},
    {"linger.ms", "1"},
    {"partitioner", "murmur2_random"}, /* as the Java client's */
    {"message.max.bytes", "4194304"},
    {"topic.metadata.propagation.max.ms", "5000"},
    {nullptr}};

static const char *const consumer_defaults[][2] = {
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "earliest"},
    {"auto.commit.interval.ms", "1000"},
    {"session.timeout.ms", "10000"}, /* a killed host's partitions wait this long */
    {"heartbeat.interval.ms", "1000"},
    {"queued.max.messages.kbytes", "4096"},
    {"queued.min.messages", "50000"},
    {"topic.metadata.refresh.interval.ms", "10000"},
    {nullptr}};

static const char *const reserved[] = {"acks",
                                       "request.required.acks",
                                       "delivery.report.only.error",
                                       "enable.auto.commit",
                                       "auto.commit.enable",
                                       "enable.auto.offset.store",
                                       "transactional.id",
                                       "log.queue",
                                       "message.timeout.ms",
                                       "delivery.timeout.ms",
                                       nullptr};

static bool set(rd_kafka_conf_t *conf, const char *name, const char *value, GError **error)
{
    char text[LONGEST_ERROR];
    rd_kafka_conf_res_t result =
        value ? rd_kafka_conf_set(conf, name, value, text, sizeof text) : RD_KAFKA_CONF_OK;

    if (result == RD_KAFKA_CONF_UNKNOWN)
        return fail(error, "librdkafka has no setting %s", name);
    return result == RD_KAFKA_CONF_OK || fail(error, "librdkafka refuses the value of %s", name);
}

static bool set_all(rd_kafka_conf_t *conf, const char *const pairs[][2], GError **error)
{
    for (; pairs[0][0]; pairs++) {
        if (!set(conf, pairs[0][0], pairs[0][1], error))
            return false;
    }
    return true;
}

static bool set_connection(rd_kafka_conf_t *conf, const struct endpoint_config *endpoint,
                           GError **error)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"},
                                                {"sasl_plaintext", "sasl_ssl"}};
    const struct transport_config *files = &endpoint->transport;
    bool tls = endpoint->tls == TLS_AUTO ? endpoint->sasl || files->ca_file || files->cert_file
                                         : endpoint->tls == TLS_YES;
    g_autofree char *mechanism = endpoint->sasl ? g_ascii_strup(endpoint->sasl, -1) : nullptr;
    const char *const pairs[][2] = {
        {"bootstrap.servers", endpoint->brokers},
        {"client.id", "lockstep"},
        {"socket.keepalive.enable", "true"},
        {"socket.nagle.disable", "true"},
        {"reconnect.backoff.max.ms", "2000"},
        {"log.queue", "true"},
        {"security.protocol", protocols[mechanism != nullptr][tls]},
        {"ssl.endpoint.identification.algorithm", "https"},
        {"ssl.ca.location", files->ca_file},
        {"ssl.certificate.location", files->cert_file},
        {"ssl.key.location", or_else(files->key_file, files->cert_file)},
        {"ssl.key.password", files->key_password},
        {"sasl.mechanisms", mechanism},
        {"sasl.username", endpoint->user},
        {"sasl.password", endpoint->password},
        {nullptr}};

    return set_all(conf, pairs, error);
}

static bool set_passed(rd_kafka_conf_t *conf, const char *properties, GError **error)
{
    g_auto(GStrv) lines = text_lines(or_else(properties, ""));

    for (char **line = lines; *line; line++) {
        char *value = strchr(*line, '=');
        const char *name = *line;

        if (!value)
            return fail(error, "a line of librdkafka's settings is not NAME=value");
        *value++ = '\0';
        g_strchomp(*line);
        if (g_strv_contains(reserved,
                            name + (g_str_has_prefix(name, "topic.") ? strlen("topic.") : 0)))
            return fail(error, "%s is Lockstep's to set: its promises depend on it", name);
        if (!set(conf, name, g_strchug(value), error))
            return false;
    }
    return true;
}

static bool check(const struct endpoint_config *endpoint, GError **error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool good = set_connection(conf, endpoint, error) && set_passed(conf, endpoint->kafka, error);

    rd_kafka_conf_destroy(conf);
    return good;
}

/* For one of a consumer's topics, or with NULL for the cluster. */
static char *ask_cluster(struct kafka *kafka, const char *name)
{
    rd_kafka_topic_t *topic = name ? rd_kafka_topic_new(kafka->handle, name, nullptr) : nullptr;
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t error =
        rd_kafka_metadata(kafka->handle, 0, topic, &metadata, PROBE_TIMEOUT);

    kafka->reached = !error;
    if (kafka->reached) {
        error = topic && metadata->topic_cnt > 0 ? metadata->topics[0].err : error;
        rd_kafka_metadata_destroy(metadata);
    }
    if (topic)
        rd_kafka_topic_destroy(topic);
    return error
               ? g_strjoin(": ", rd_kafka_err2str(error), kafka->reached ? name : nullptr, nullptr)
               : nullptr;
}

static void probe_blocking(void *arg)
{
    struct kafka *kafka = arg;

    kafka->verdict = kafka->topics ? nullptr : ask_cluster(kafka, nullptr);
    for (char **topic = kafka->topics; topic && *topic && !kafka->verdict; topic++)
        kafka->verdict = ask_cluster(kafka, *topic);
}

static void close_blocking(void *arg)
{
    struct kafka *kafka = arg;
    bool leaves = kafka->records && kafka->client.health.state == HEALTH_UP;

    if (leaves)
        rd_kafka_consumer_close(kafka->handle);
    if (kafka->records)
        rd_kafka_queue_destroy(kafka->records);
    rd_kafka_queue_destroy(kafka->events);
    rd_kafka_destroy_flags(kafka->handle, leaves ? 0 : RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

static void on_closed(void *arg)
{
    ((struct kafka *)arg)->closed(nullptr);
}

static void on_probed(void *arg)
{
    struct kafka *kafka = arg;
    g_autofree char *verdict = g_steal_pointer(&kafka->verdict);

    kafka->probing = false;
    if (kafka->closed) {
        loop_offload(close_blocking, on_closed, kafka);
    } else if (!verdict && loop_now() < kafka->barred_until) {
        broker_note_health(&kafka->client, HEALTH_REFUSED, kafka->trouble);
        timer_start(&kafka->probe_timer, PROBE_AGAIN);
    } else if (verdict) {
        broker_note_health(&kafka->client,
                           kafka->reached || kafka->is_refused ? HEALTH_REFUSED : HEALTH_AWAY,
                           kafka->reached ? verdict : or_else(kafka->trouble, verdict));
        timer_start(&kafka->probe_timer, PROBE_AGAIN);
    } else {
        g_clear_pointer(&kafka->trouble, g_free);
        kafka->is_refused = false;
        broker_note_health(&kafka->client, HEALTH_UP, nullptr);
    }
}

static void probe(void *arg)
{
    struct kafka *kafka = arg;

    if (kafka->probing || kafka->closed || timer_running(&kafka->probe_timer))
        return;
    kafka->probing = true;
    loop_offload(probe_blocking, on_probed, kafka);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *arg)
{
    struct kafka *kafka = arg;
    bool barred = code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
                  code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                  code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT;
    bool refused =
        barred || code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;

    if (kafka->closed)
        return;
    /* All that matters is in the database, so starting over is the cure. */
    if (code == RD_KAFKA_RESP_ERR__FATAL)
        log_fatal(EX_UNAVAILABLE, "librdkafka has given up: %s", reason);
    if (barred)
        kafka->barred_until = loop_now() + BARRED_FOR;
    /* Its words end in a duration, which would make each repeat look new. */
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && (refused || !kafka->is_refused)) {
        const char *tail = strstr(reason, " (after ");

        g_free(kafka->trouble);
        kafka->trouble = g_strndup(reason, tail ? (size_t)(tail - reason) : strlen(reason));
        kafka->is_refused = refused;
        if (refused && strstr(reason, "SCRAM") && rd_kafka_version() < SCRAM_MENDED)
            replace_text(
                &kafka->trouble,
                "the SCRAM login was refused; with Kafka 4 that needs librdkafka 2.6.1 or later");
    }
    probe(kafka);
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    const struct kafka *kafka = rd_kafka_opaque(handle);

    /* Lost connections are logged as a change of health. */
    if (!kafka->closed)
        log_event(level <= LOG_WARNING && !same(facility, "FAIL") ? LOG_WARNING : LOG_DEBUG,
                  "kafka_said", kafka->client.health.kind, kafka->client.health.name, "text", text);
}

static enum publish_result judge(rd_kafka_resp_err_t error)
{
    switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return PUBLISH_ACKNOWLEDGED;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
        return PUBLISH_FAILED; /* not for good: a whole batch fails for one record's sake */
    default:
        return PUBLISH_AWAY;
    }
}

static void on_delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *kafka)
{
    g_autofree struct receipt *receipt = message->_private;

    if (judge(message->err) == PUBLISH_AWAY)
        probe(kafka);
    receipt->done(receipt->arg, judge(message->err),
                  message->err ? rd_kafka_err2str(message->err) : nullptr);
}

static void on_woken(evutil_socket_t fd, short events, void *arg)
{
    struct kafka *kafka = arg;
    char bytes[256];

    while (read(fd, bytes, sizeof bytes) == sizeof bytes)
        continue;
    while (rd_kafka_poll(kafka->handle, 0) > 0)
        continue;
    if (kafka->records)
        kafka->client.changed(nullptr);
}

static struct kafka *kafka_new(const struct broker_client *client, rd_kafka_type_t type,
                               const char *const own[][2])
{
    struct kafka *kafka = g_new0(struct kafka, 1);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    g_autoptr(GError) error = nullptr;
    char text[LONGEST_ERROR] = "";

    kafka->client = *client;
    timer_init(&kafka->probe_timer, probe, kafka);
    rd_kafka_conf_set_opaque(conf, kafka);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_log_cb(conf, on_log);
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivered);
    if (set_connection(conf, client->endpoint, &error) &&
        set_all(conf, type == RD_KAFKA_PRODUCER ? publisher_defaults : consumer_defaults, &error) &&
        set_all(conf, own, &error) && set_passed(conf, client->endpoint->kafka, &error))
        kafka->handle = rd_kafka_new(type, conf, text, sizeof text);
    /* A bad key file must not take the daemon's other work with it. */
    if (!kafka->handle) {
        rd_kafka_conf_destroy(conf);
        broker_note_health(&kafka->client, HEALTH_REFUSED, error ? error->message : text);
        return kafka;
    }
    if (pipe2(kafka->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        log_fatal(EX_OSERR, "cannot create a pipe: %s", g_strerror(errno));
    rd_kafka_set_log_queue(kafka->handle, nullptr);
    kafka->events = rd_kafka_queue_get_main(kafka->handle);
    rd_kafka_queue_io_event_enable(kafka->events, kafka->pipe[1], "!", 1);
    event_assign(&kafka->woken, loop_base(), kafka->pipe[0], EV_READ | EV_PERSIST, on_woken, kafka);
    event_add(&kafka->woken, nullptr);
    event_active(&kafka->woken, EV_READ, 0);
    timer_start(&kafka->probe_timer, 0);
    return kafka;
}

static struct broker_client *new_publisher(const struct broker_client *client, int64_t timeout)
{
    const char *const own[][2] = {{"message.timeout.ms", NUMBER(timeout)}, {nullptr}};

    return &kafka_new(client, RD_KAFKA_PRODUCER, own)->client;
}

static void publish(struct broker_client *client, const struct publication *publication,
                    publish_done *done, void *arg)
{
    struct kafka *kafka = (struct kafka *)client;
    g_autofree char *topic =
        config_fill_pattern(client->config, client->endpoint->topic[0], publication->type);
    struct receipt *receipt;
    rd_kafka_headers_t *headers;
    rd_kafka_resp_err_t error;

    if (!topic_is_valid(topic)) {
        done(arg, PUBLISH_REFUSED, "its type cannot be part of a topic's name");
        return;
    }
    receipt = g_memdup2(&(struct receipt){done, arg}, sizeof *receipt);
    headers = rd_kafka_headers_new(4);
    for (const struct http_header *header = publication->headers; header->name; header++) {
        if (header->value)
            rd_kafka_header_add(headers, header->name, -1, header->value, -1);
    }
    error =
        rd_kafka_producev(kafka->handle, RD_KAFKA_V_TOPIC(topic),
                          RD_KAFKA_V_KEY(publication->key, strlen(publication->key)),
                          RD_KAFKA_V_VALUE((char *)publication->body, strlen(publication->body)),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(receipt), RD_KAFKA_V_END);
    if (error) {
        rd_kafka_headers_destroy(headers);
        on_delivered(kafka->handle, &(rd_kafka_message_t){.err = error, ._private = receipt},
                     kafka);
    }
}

static struct broker_client *new_consumer(const struct broker_client *client)
{
    g_autofree char *name = g_strconcat("lockstep-", client->health.name, nullptr);
    g_autofree char *group = g_strjoin(".", name, client->config->service.environment, nullptr);
    const char *const own[][2] = {{"group.id", or_else(client->endpoint->group, group)}, {nullptr}};
    struct kafka *kafka = kafka_new(client, RD_KAFKA_CONSUMER, own);
    rd_kafka_topic_partition_list_t *list;

    if (!kafka->handle)
        return &kafka->client;
    list = rd_kafka_topic_partition_list_new(1);
    kafka->topics = g_new0(char *, g_strv_length(client->endpoint->topic) + 1);
    for (size_t i = 0; client->endpoint->topic[i]; i++) {
        kafka->topics[i] = config_fill_pattern(client->config, client->endpoint->topic[i], nullptr);
        rd_kafka_topic_partition_list_add(list, kafka->topics[i], RD_KAFKA_PARTITION_UA);
    }
    kafka->records = rd_kafka_queue_get_consumer(kafka->handle);
    rd_kafka_queue_io_event_enable(kafka->records, kafka->pipe[1], "!", 1);
    rd_kafka_subscribe(kafka->handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    return &kafka->client;
}

/* The time keeps a topic that was made again from passing for the old one. */
static struct record *read_record(const rd_kafka_message_t *message, int64_t most)
{
    struct record *record =
        record_new(message->key, message->key_len, message->payload, message->len, most);
    rd_kafka_headers_t *headers = nullptr;
    const char *name;
    const void *value;
    size_t length;

    record->topic = g_strdup(rd_kafka_topic_name(message->rkt));
    record->partition = message->partition;
    record->offset = message->offset;
    record->id =
        g_strconcat(record->topic, "/", NUMBER(record->partition), "/", NUMBER(record->offset), "@",
                    NUMBER(rd_kafka_message_timestamp(message, nullptr)), nullptr);
    rd_kafka_message_headers(message, &headers);
    for (size_t i = 0; headers && !rd_kafka_header_get_all(headers, i, &name, &value, &length); i++)
        record_add_header(record, name, strlen(name), value, length);
    return record;
}

static struct record *next(struct broker_client *client)
{
    struct kafka *kafka = (struct kafka *)client;
    struct record *record = nullptr;
    rd_kafka_message_t *message;

    while (!record && kafka->records && (message = rd_kafka_consumer_poll(kafka->handle, 0))) {
        if (message->err) {
            log_event(LOG_WARNING, "kafka_said", "source", client->health.name, "text",
                      rd_kafka_message_errstr(message));
            on_error(kafka->handle, message->err, rd_kafka_message_errstr(message), kafka);
        } else {
            kafka->barred_until = 0;
            record = read_record(message, client->config->inbox.max_body);
        }
        rd_kafka_message_destroy(message);
    }
    return record;
}

/* It fails for a partition that has gone to another host, which then finds a duplicate. */
static void acknowledge(struct broker_client *client, const struct record *record)
{
    rd_kafka_topic_partition_list_t *list;

    if (((struct kafka *)client)->closed)
        return;
    list = rd_kafka_topic_partition_list_new(1);

    rd_kafka_topic_partition_list_add(list, record->topic, (int32_t)record->partition)->offset =
        record->offset + 1;
    rd_kafka_offsets_store(((struct kafka *)client)->handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

static void kafka_close(struct broker_client *client, callback *done)
{
    struct kafka *kafka = (struct kafka *)client;

    if (!kafka->handle) {
        done(nullptr);
        return;
    }
    kafka->closed = done;
    event_del(&kafka->woken);
    if (!kafka->probing)
        loop_offload(close_blocking, on_closed, kafka);
}

const struct broker kafka_broker = {check, new_publisher, publish,    new_consumer,
                                    next,  acknowledge,   kafka_close};
