#include "common/broker/amqp_link.h"

#include "common/base/backoff.h"
#include "common/base/text.h"

#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/eventfd.h>

#define CHANNEL 1
#define HEARTBEAT_SECONDS 10
#define HANDSHAKE_SECONDS 10
#define PREFETCH_BYTES (512 * MIB) /* if every message were of the largest size */
#define FIRST_RETRY 100
#define LONGEST_RETRY (2 * SECOND)
#define PERSISTENT 2
#define MOST_HEADERS 8

struct session {
    struct amqp_link *link;
    amqp_connection_state_t state;
    int64_t number; /* delivery tags mean nothing to another connection */
    int64_t published;
    GQueue unconfirmed;
    bool closing, paused;
    bool given_up; /* the loop drops this connection's records at a pause, however short */

    enum health_state trouble;
    char *reason;
};

void mailbox_post(struct mailbox *mailbox, const struct note *note)
{
    bool was_empty;

    g_async_queue_lock(mailbox->notes);
    was_empty = g_async_queue_length_unlocked(mailbox->notes) == 0;
    g_async_queue_push_unlocked(mailbox->notes, g_memdup2(note, sizeof *note));
    g_async_queue_unlock(mailbox->notes);
    if (was_empty)
        eventfd_write(mailbox->bell, 1);
}

/* The strings of *address point into the copy that is returned. NULL if it cannot be read. */
static char *parse_url(const char *url, struct amqp_connection_info *address)
{
    g_autofree char *copy = g_strdup(url);

    if (amqp_parse_url(copy, address) != AMQP_STATUS_OK)
        return nullptr;
    /* A slash at the end is a habit, and nobody has a virtual host without a name. */
    if (!*address->vhost)
        address->vhost = "/";
    return g_steal_pointer(&copy);
}

bool amqp_link_check(const struct endpoint_config *endpoint, GError **error)
{
    struct amqp_connection_info address;
    g_autofree char *copy = parse_url(endpoint->url, &address);

    if (!copy)
        return fail(error, "url is not of the form amqp://HOST:PORT/VHOST");
    return address.ssl || !(endpoint->transport.ca_file || endpoint->transport.cert_file) ||
           fail(error, "certificates are of no use unless url begins with amqps");
}

static bool end_with(struct session *session, enum health_state trouble, const char *reason)
{
    session->trouble = trouble;
    replace_text(&session->reason, reason);
    return false;
}

static bool went_well(struct session *session, int status)
{
    bool untrusted = status == AMQP_STATUS_SSL_HOSTNAME_VERIFY_FAILED ||
                     status == AMQP_STATUS_SSL_PEER_VERIFY_FAILED;

    return status == AMQP_STATUS_OK ||
           end_with(session, untrusted ? HEALTH_REFUSED : HEALTH_AWAY, amqp_error_string2(status));
}

/* A channel's close and a connection's begin alike. */
static bool closed_by_broker(struct session *session, const amqp_method_t *method)
{
    const amqp_channel_close_t *close = method->decoded;
    g_autofree char *text = nullptr;

    if (method->id != AMQP_CHANNEL_CLOSE_METHOD && method->id != AMQP_CONNECTION_CLOSE_METHOD)
        return end_with(session, HEALTH_AWAY, "the broker gave an unexpected answer");
    text = g_strndup(close->reply_text.bytes, close->reply_text.len);
    return end_with(
        session, close->reply_code == AMQP_CONNECTION_FORCED ? HEALTH_AWAY : HEALTH_REFUSED, text);
}

static bool accepted(struct session *session, amqp_rpc_reply_t reply)
{
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION)
        return closed_by_broker(session, &reply.reply);
    return reply.reply_type == AMQP_RESPONSE_NORMAL || went_well(session, reply.library_error);
}

static bool secure(struct session *session, amqp_socket_t *socket)
{
    const struct transport_config *files = &session->link->endpoint->transport;

    amqp_ssl_socket_set_ssl_versions(socket, AMQP_TLSv1_2, AMQP_TLSvLATEST);
    if (!files->ca_file)
        SSL_CTX_set_default_verify_paths(amqp_ssl_socket_get_context(socket));
    else if (amqp_ssl_socket_set_cacert(socket, files->ca_file) != AMQP_STATUS_OK)
        return end_with(session, HEALTH_REFUSED, "ca_file holds no certificate");
    return !files->cert_file ||
           amqp_ssl_socket_set_key(socket, files->cert_file,
                                   or_else(files->key_file, files->cert_file)) == AMQP_STATUS_OK ||
           end_with(session, HEALTH_REFUSED,
                    "cert_file and key_file are not a certificate and its key, without a password");
}

static bool log_in(struct session *session, const char *vhost)
{
    const struct endpoint_config *endpoint = session->link->endpoint;
    amqp_table_entry_t tell_cancel = {amqp_cstring_bytes("consumer_cancel_notify"),
                                      {AMQP_FIELD_KIND_BOOLEAN, .value.boolean = 1}};
    amqp_table_entry_t properties[] = {
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, .value.table = {1, &tell_cancel}}},
        {amqp_cstring_bytes("connection_name"),
         {AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes("lockstep")}}};

    return accepted(
        session, amqp_login_with_properties(
                     session->state, vhost, 0, AMQP_DEFAULT_FRAME_SIZE, HEARTBEAT_SECONDS,
                     &(amqp_table_t){G_N_ELEMENTS(properties), properties}, AMQP_SASL_METHOD_PLAIN,
                     or_else(endpoint->user, "guest"), or_else(endpoint->password, "guest")));
}

static bool call_worked(struct session *session, const void *answer)
{
    return answer || accepted(session, amqp_get_rpc_reply(session->state));
}

static bool open_channel(struct session *session)
{
    amqp_connection_state_t state = session->state;
    const char *queue = session->link->queue;

    if (!call_worked(session, amqp_channel_open(state, CHANNEL)))
        return false;
    if (!queue)
        return call_worked(session, amqp_confirm_select(state, CHANNEL));
    return call_worked(session,
                       amqp_basic_qos(
                           state, CHANNEL, 0,
                           (uint16_t)MIN(PREFETCH_BYTES / session->link->largest_body, 1000), 0)) &&
           call_worked(session, amqp_basic_consume(state, CHANNEL, amqp_cstring_bytes(queue),
                                                   amqp_empty_bytes, 0, 0, 0, amqp_empty_table));
}

static bool connect_link(struct session *session)
{
    struct timeval patience = {HANDSHAKE_SECONDS};
    struct amqp_connection_info address;
    [[maybe_unused]] g_autofree char *copy = parse_url(session->link->endpoint->url, &address);
    amqp_socket_t *socket =
        address.ssl ? amqp_ssl_socket_new(session->state) : amqp_tcp_socket_new(session->state);
    int timeout = (int)session->link->timeout;

    amqp_set_rpc_timeout(session->state, &patience);
    if ((address.ssl && !secure(session, socket)) ||
        !went_well(session,
                   amqp_socket_open_noblock(socket, address.host, address.port, &patience)))
        return false;
    /* A broker that is short of memory stops reading, and a write would wait for ever. */
    setsockopt(amqp_get_sockfd(session->state), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout,
               sizeof timeout);
    return log_in(session, address.vhost) && open_channel(session);
}

static void answer(struct session *session, struct note *publication, enum publish_result result,
                   const char *reason)
{
    /* A message that no queue takes is returned first, and then confirmed. */
    if (!publication->reason) {
        publication->result = result;
        publication->reason = g_strdup(reason);
    }
    mailbox_post(&session->link->to_loop, publication);
    g_free(publication);
}

static bool send_publication(struct session *session, struct note *note)
{
    amqp_table_entry_t headers[MOST_HEADERS];
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG |
                  AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_TYPE_FLAG | AMQP_BASIC_HEADERS_FLAG,
        .content_type = amqp_cstring_bytes("application/json"),
        .delivery_mode = PERSISTENT,
        .message_id = amqp_cstring_bytes(note->id),
        .type = amqp_cstring_bytes(note->type),
        .headers = {MIN((int)note->headers->len / 2, MOST_HEADERS), headers}};

    for (size_t i = 0; i < (size_t)properties.headers.num_entries; i++)
        headers[i] = (amqp_table_entry_t){
            amqp_cstring_bytes(note->headers->pdata[2 * i]),
            {AMQP_FIELD_KIND_UTF8,
             .value.bytes = amqp_cstring_bytes(note->headers->pdata[2 * i + 1])}};
    note->tag = ++session->published;
    note->sent_at = loop_now();
    g_queue_push_tail(&session->unconfirmed, note);
    return went_well(session, amqp_basic_publish(session->state, CHANNEL,
                                                 amqp_cstring_bytes(session->link->exchange),
                                                 amqp_cstring_bytes(note->routing_key), 1, 0,
                                                 &properties, amqp_cstring_bytes(note->body)));
}

static bool take_notes(struct session *session, bool connected)
{
    struct note *note;
    int64_t acknowledged = 0;
    eventfd_t rings;

    eventfd_read(session->link->to_thread.bell, &rings);
    while ((note = g_async_queue_try_pop(session->link->to_thread.notes))) {
        if (note->kind == NOTE_PUBLISH && connected) {
            connected = send_publication(session, note);
        } else if (note->kind == NOTE_PUBLISH) {
            answer(session, note, PUBLISH_AWAY, session->reason);
        } else {
            session->closing |= note->kind == NOTE_CLOSE;
            session->given_up |= note->kind == NOTE_PAUSE;
            session->paused =
                note->kind == NOTE_PAUSE || (session->paused && note->kind != NOTE_RESUME);
            if (note->connection == session->number && !session->given_up)
                acknowledged = note->tag;
            g_free(note);
        }
    }
    return connected &&
           (!acknowledged ||
            went_well(session, amqp_basic_ack(session->state, CHANNEL, (uint64_t)acknowledged, 1)));
}

static void confirm(struct session *session, uint64_t tag, bool and_earlier,
                    enum publish_result result)
{
    for (GList *link = session->unconfirmed.head, *next; link; link = next) {
        struct note *note = link->data;

        next = link->next;
        if ((uint64_t)note->tag > tag)
            return;
        if (and_earlier || (uint64_t)note->tag == tag) {
            g_queue_delete_link(&session->unconfirmed, link);
            answer(session, note, result,
                   result == PUBLISH_ACKNOWLEDGED ? nullptr : "the broker did not take it");
        }
    }
}

static void note_returned(struct session *session, const amqp_message_t *message)
{
    g_autofree char *id =
        g_strndup(message->properties.message_id.bytes, message->properties.message_id.len);

    for (const GList *link = session->unconfirmed.head; link; link = link->next) {
        struct note *note = link->data;

        if (same(note->id, id) && !note->reason) {
            note->result = PUBLISH_FAILED;
            note->reason = g_strdup("no queue takes its routing key");
            return;
        }
    }
}

static void add_header(struct record *record, const amqp_table_entry_t *header)
{
    const amqp_field_value_t *field = &header->value;
    amqp_bytes_t value = field->value.bytes;
    char number[24];

    if (field->kind == AMQP_FIELD_KIND_I8)
        value = amqp_cstring_bytes(text_number(number, field->value.i8));
    else if (field->kind == AMQP_FIELD_KIND_I16)
        value = amqp_cstring_bytes(text_number(number, field->value.i16));
    else if (field->kind == AMQP_FIELD_KIND_I32)
        value = amqp_cstring_bytes(text_number(number, field->value.i32));
    else if (field->kind == AMQP_FIELD_KIND_I64)
        value = amqp_cstring_bytes(text_number(number, field->value.i64));
    else if (field->kind != AMQP_FIELD_KIND_UTF8 && field->kind != AMQP_FIELD_KIND_BYTES)
        return;
    record_add_header(record, header->key.bytes, header->key.len, value.bytes, value.len);
}

/* Properties can be named like headers, and give way to a header of the same name. */
static void pass_on(struct session *session, const amqp_basic_deliver_t *delivery,
                    const amqp_message_t *message)
{
    const amqp_basic_properties_t *given = &message->properties;
    const struct {
        const char *name;
        amqp_flags_t flag;
        const amqp_bytes_t *value;
    } properties[] = {{"message_id", AMQP_BASIC_MESSAGE_ID_FLAG, &given->message_id},
                      {"correlation_id", AMQP_BASIC_CORRELATION_ID_FLAG, &given->correlation_id},
                      {"type", AMQP_BASIC_TYPE_FLAG, &given->type}};
    struct record *record = record_new(delivery->routing_key.bytes, delivery->routing_key.len,
                                       message->body.len ? message->body.bytes : "",
                                       message->body.len, session->link->largest_body);

    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        if (given->_flags & properties[i].flag)
            record_add_header(record, properties[i].name, strlen(properties[i].name),
                              properties[i].value->bytes, properties[i].value->len);
    }
    record->id = g_strdup(g_hash_table_lookup(record->headers, "message_id"));
    for (int i = 0; given->_flags & AMQP_BASIC_HEADERS_FLAG && i < given->headers.num_entries; i++)
        add_header(record, &given->headers.entries[i]);
    record->partition = session->number;
    record->offset = (int64_t)delivery->delivery_tag;
    mailbox_post(&session->link->to_loop, &(struct note){NOTE_RECORD, .record = record});
}

static bool take_message(struct session *session, const amqp_method_t *method)
{
    amqp_message_t message;

    if (!accepted(session, amqp_read_message(session->state, CHANNEL, &message, 0)))
        return false;
    if (method->id == AMQP_BASIC_DELIVER_METHOD)
        pass_on(session, method->decoded, &message);
    else
        note_returned(session, &message);
    amqp_destroy_message(&message);
    return true;
}

static bool take_method(struct session *session, const amqp_method_t *method)
{
    const amqp_basic_ack_t *ack = method->decoded;
    const amqp_basic_nack_t *nack = method->decoded;

    switch (method->id) {
    case AMQP_BASIC_ACK_METHOD:
        confirm(session, ack->delivery_tag, ack->multiple, PUBLISH_ACKNOWLEDGED);
        return true;
    case AMQP_BASIC_NACK_METHOD: /* a full queue, or one without a leader */
        confirm(session, nack->delivery_tag, nack->multiple, PUBLISH_AWAY);
        return true;
    case AMQP_BASIC_DELIVER_METHOD:
    case AMQP_BASIC_RETURN_METHOD:
        return take_message(session, method);
    case AMQP_BASIC_CANCEL_METHOD:
        return end_with(session, HEALTH_REFUSED, "the queue was deleted");
    default:
        return closed_by_broker(session, method);
    }
}

/* The library keeps the heartbeat only while it waits, and checks the broker's only with a timeout.
 */
static bool take_frames(struct session *session)
{
    const struct note *oldest;
    amqp_frame_t frame;
    int status;

    while ((status = amqp_simple_wait_frame_noblock(session->state, &frame,
                                                    &(struct timeval){0, 1})) == AMQP_STATUS_OK) {
        if (frame.frame_type == AMQP_FRAME_METHOD && !take_method(session, &frame.payload.method))
            return false;
        amqp_maybe_release_buffers(session->state);
    }
    oldest = g_queue_peek_head(&session->unconfirmed);
    if (oldest && loop_now() - oldest->sent_at > session->link->timeout)
        return end_with(session, HEALTH_AWAY, "the broker did not confirm within the timeout");
    return status == AMQP_STATUS_TIMEOUT || went_well(session, status);
}

static void wait_for(const struct session *session, int socket, int64_t longest)
{
    struct pollfd sources[] = {{session->link->to_thread.bell, POLLIN}, {socket, POLLIN}};

    poll(sources, G_N_ELEMENTS(sources), (int)longest);
}

static void tell_health(struct session *session, enum health_state state, const char *reason)
{
    mailbox_post(&session->link->to_loop,
                 &(struct note){NOTE_HEALTH, .state = state, .reason = g_strdup(reason)});
}

static void serve(struct session *session)
{
    tell_health(session, HEALTH_UP, nullptr);
    while (take_notes(session, true) && !session->closing && !session->given_up &&
           take_frames(session))
        wait_for(session, amqp_get_sockfd(session->state), SECOND);
    if (session->closing || session->given_up)
        amqp_connection_close(session->state, AMQP_REPLY_SUCCESS);
}

void amqp_link_run(void *link)
{
    struct session session = {link};
    int64_t failures = 0;
    struct note *note;

    while (!session.closing) {
        int64_t began = loop_now(), retry_at;

        session.state = amqp_new_connection();
        session.number++;
        session.published = 0;
        session.given_up = false;
        if (connect_link(&session))
            serve(&session);
        amqp_destroy_connection(session.state);
        if (!session.closing && !session.given_up)
            tell_health(&session, session.trouble, session.reason);
        while ((note = g_queue_pop_head(&session.unconfirmed)))
            answer(&session, note, PUBLISH_AWAY, session.reason);
        failures = loop_now() - began > LONGEST_RETRY ? 1 : failures + 1;
        retry_at = loop_now() + backoff_delay(FIRST_RETRY, LONGEST_RETRY, failures);
        while (!session.closing && (session.paused || loop_now() < retry_at)) {
            wait_for(&session, -1, session.paused ? -1 : MAX(retry_at - loop_now(), 0));
            take_notes(&session, false);
        }
    }
    g_free(session.reason);
}
