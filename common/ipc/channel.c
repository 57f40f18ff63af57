#include "common/ipc/channel.h"

#include "common/base/loop.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEADER sizeof(uint32_t)
#define READ_SIZE ((size_t)64 * 1024)

#define MOST_LAZY_FRAMES 32
#define LONGEST_LAZINESS 4

/* Bytes before `done` have been handled or written. */
struct buffer {
    GString *bytes;
    size_t done;
};

struct channel {
    int fd;
    const struct channel_handlers *handlers;
    void *arg;
    struct event readable, writable;
    struct buffer in, out;
    bool greeted;
    int lazy_frames;
    struct timer patience;
};

static void buffer_compact(struct buffer *buffer)
{
    if (buffer->done < buffer->bytes->len - buffer->done)
        return;
    g_string_erase(buffer->bytes, 0, (gssize)buffer->done);
    buffer->done = 0;
    /* Give back the memory of a rare large frame. */
    if (buffer->bytes->len == 0 && buffer->bytes->allocated_len > MIB) {
        g_string_free(buffer->bytes, TRUE);
        buffer->bytes = g_string_new(nullptr);
    }
}

void channel_flush(struct channel *channel)
{
    struct buffer *out;
    ssize_t sent;

    if (!channel || channel->out.done == channel->out.bytes->len)
        return;
    channel->lazy_frames = 0;
    out = &channel->out;
    sent = send(channel->fd, out->bytes->str + out->done, out->bytes->len - out->done,
                MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0)
        out->done += (size_t)sent;
    else if (errno != EAGAIN && errno != EINTR)
        out->done = out->bytes->len; /* reading will find the peer gone */
    if (out->done < out->bytes->len)
        event_add(&channel->writable, nullptr);
    buffer_compact(out);
}

static void on_writable(evutil_socket_t fd, short events, void *arg)
{
    channel_flush(arg);
}

static int append_bytes(void *arg, const char *bytes, size_t length)
{
    g_string_append_len(arg, bytes, (gssize)length);
    return 0;
}

static void append_frame(GString *out, enum message_type type, const void *body)
{
    size_t start = out->len;
    msgpack_packer packer;
    uint32_t length;

    g_string_set_size(out, start + HEADER);
    msgpack_packer_init(&packer, out, append_bytes);
    message_pack(&packer, type, body);
    length = htonl((uint32_t)(out->len - start - HEADER));
    memcpy(out->str + start, &length, HEADER);
}

void channel_send(struct channel *channel, enum message_type type, const void *body)
{
    if (!channel)
        return;
    append_frame(channel->out.bytes, type, body);
    event_active(&channel->writable, EV_WRITE, 0);
}

void channel_send_lazily(struct channel *channel, enum message_type type, const void *body)
{
    if (!channel)
        return;
    append_frame(channel->out.bytes, type, body);
    if (++channel->lazy_frames >= MOST_LAZY_FRAMES)
        event_active(&channel->writable, EV_WRITE, 0);
    else if (channel->lazy_frames == 1)
        timer_start(&channel->patience, LONGEST_LAZINESS);
}

static void on_patience(void *channel)
{
    channel_flush(channel);
}

static bool handle_frame(struct channel *channel, const char *bytes, size_t length, GError **error)
{
    enum message_type type;
    union message message;

    if (!message_unpack(bytes, length, &type, &message, error))
        return false;
    if (!channel->greeted) {
        if (type != MESSAGE_HELLO || message.hello.version != FRAME_VERSION)
            return fail(error, "the other end is of another Lockstep version: restart lockstepd");
        channel->greeted = true;
    } else if (!channel->handlers->on[type]) {
        return fail(error, "a %s message is not expected here", message_name(type));
    }
    if (channel->handlers->on[type])
        channel->handlers->on[type](channel->arg, &message);
    return true;
}

static bool handle_frames(struct channel *channel, GError **error)
{
    struct buffer *in = &channel->in;

    while (in->bytes->len - in->done >= HEADER) {
        const char *frame = in->bytes->str + in->done;
        uint32_t length;

        memcpy(&length, frame, HEADER);
        length = ntohl(length);
        if (length > LARGEST_FRAME)
            return fail(error, "a frame of %u bytes is too large", length);
        if (in->bytes->len - in->done < HEADER + length)
            break;
        if (!handle_frame(channel, frame + HEADER, length, error))
            return false;
        in->done += HEADER + length;
    }
    buffer_compact(in);
    return true;
}

static void close_with(struct channel *channel, const char *problem)
{
    void (*closed)(void *, const char *) = channel->handlers->closed;
    void *arg = channel->arg;

    channel_free(channel);
    closed(arg, problem);
}

/* Reads once and handles what came. Returns whether the channel is still open. */
static bool receive(struct channel *channel, bool close_when_empty)
{
    g_autoptr(GError) error = nullptr;
    GString *in = channel->in.bytes;
    size_t had = in->len;
    ssize_t got;

    g_string_set_size(in, had + READ_SIZE);
    got = recv(channel->fd, in->str + had, READ_SIZE, MSG_DONTWAIT);
    g_string_truncate(in, had + (size_t)MAX(got, 0));
    if (got < 0 && (errno == EAGAIN || errno == EINTR) && !close_when_empty)
        return true;
    if (got > 0 && handle_frames(channel, &error))
        return true;
    close_with(channel, error ? error->message : nullptr);
    return false;
}

static void on_readable(evutil_socket_t fd, short events, void *arg)
{
    receive(arg, false);
}

void channel_finish(struct channel *channel)
{
    while (channel && receive(channel, true))
        continue;
}

struct channel *channel_new(int fd, const struct channel_handlers *handlers, void *arg)
{
    struct channel *channel = g_new0(struct channel, 1);

    channel->fd = fd;
    channel->handlers = handlers;
    channel->arg = arg;
    channel->in.bytes = g_string_new(nullptr);
    channel->out.bytes = g_string_new(nullptr);
    event_assign(&channel->readable, loop_base(), fd, EV_READ | EV_PERSIST, on_readable, channel);
    event_assign(&channel->writable, loop_base(), fd, EV_WRITE, on_writable, channel);
    event_add(&channel->readable, nullptr);
    timer_init(&channel->patience, on_patience, channel);
    channel_send(channel, MESSAGE_HELLO, &(struct hello){FRAME_VERSION});
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    channel_flush(channel);
    event_del(&channel->readable);
    event_del(&channel->writable);
    timer_stop(&channel->patience);
    close(channel->fd);
    g_string_free(channel->in.bytes, TRUE);
    g_string_free(channel->out.bytes, TRUE);
    g_free(channel);
}
