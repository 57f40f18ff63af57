#include "common/broker/broker.h"

#define LONGEST_TOPIC 249

const struct broker *broker_for(const struct endpoint_config *endpoint)
{
#ifdef WITH_KAFKA
    if (endpoint->type == PROTOCOL_KAFKA)
        return &kafka_broker;
#endif
#ifdef WITH_AMQP
    if (endpoint->type == PROTOCOL_AMQP)
        return &amqp_broker;
#endif
    return nullptr;
}

static struct {
    callback *done;
    unsigned left;
} closing;

static void on_closed(void *arg)
{
    if (--closing.left == 0)
        closing.done(nullptr);
}

void brokers_close(const GPtrArray *clients, callback *done)
{
    struct broker_client *client;

    if (closing.done)
        return;
    closing.done = done;
    closing.left = clients->len + 1;
    ARRAY_EACH (client, clients)
        broker_for(client->endpoint)->close(client, on_closed);
    on_closed(nullptr);
}

bool topic_is_valid(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");

    return !name[length] && length > 0 && length <= LONGEST_TOPIC && !same(name, ".") &&
           !same(name, "..");
}

void broker_note_health(struct broker_client *client, enum health_state state, const char *detail)
{
    bool is_new = client->health.state != state;

    health_set(&client->health, state, detail);
    if (is_new)
        client->changed(nullptr);
}

/* Bytes with a NUL among them become text that is not valid, rather than a shorter text. */
static char *as_text(const void *bytes, size_t length)
{
    if (!bytes)
        return nullptr;
    return memchr(bytes, '\0', length) ? g_strdup("\xff") : g_strndup(bytes, length);
}

struct record *record_new(const void *key, size_t key_length, const void *body, size_t length,
                          int64_t most)
{
    struct record *record = g_new0(struct record, 1);

    record->key = as_text(key, key_length);
    record->body = body ? g_string_new_len(body, MIN((gssize)length, most)) : nullptr;
    record->length = length;
    record->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return record;
}

void record_add_header(struct record *record, const char *name, size_t name_length,
                       const void *value, size_t length)
{
    g_hash_table_insert(record->headers, g_ascii_strdown(name, (gssize)name_length),
                        as_text(value, length));
}

void record_free(struct record *record)
{
    if (record->body)
        g_string_free(record->body, TRUE);
    g_hash_table_unref(record->headers);
    g_free(record->id);
    g_free(record->key);
    g_free(record->topic);
    g_free(record);
}
