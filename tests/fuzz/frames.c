/* The bytes that a channel's peer sends after its greeting. */
#include "common/ipc/channel.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

static void pack(msgpack_sbuffer *buffer, enum message_type type, const void *body)
{
    msgpack_packer packer;

    msgpack_packer_init(&packer, buffer, msgpack_sbuffer_write);
    message_pack(&packer, type, body);
}

/* What was understood is written in a form that is understood alike. */
static void check_round_trip(const char *bytes, size_t length)
{
    msgpack_sbuffer first = {}, second = {};
    enum message_type type;
    union message message;
    g_autofree void *copy = nullptr;

    if (!message_unpack(bytes, length, &type, &message, nullptr))
        return;
    pack(&first, type, &message);
    g_assert_true(message_unpack(first.data, first.size, &type, &message, nullptr));
    if (type != MESSAGE_DRAIN && type != MESSAGE_EVENTS) /* they have no body */
        copy = message_copy(type, &message);
    pack(&second, type, copy);
    g_assert_cmpmem(first.data, (int)first.size, second.data, (int)second.size);
    msgpack_sbuffer_destroy(&first);
    msgpack_sbuffer_destroy(&second);
}

static void on_message(void *arg, const union message *message)
{
    g_assert_false(*(bool *)arg);
}

static void on_closed(void *arg, const char *problem)
{
    fuzz_read(problem);
    *(bool *)arg = true;
}

void fuzz(const char *bytes, size_t length)
{
    struct channel_handlers handlers = {.closed = on_closed};
    struct channel *sender;
    bool closed = false;
    int ends[2];

    for (int type = MESSAGE_HELLO + 1; type < MESSAGE_TYPES; type++)
        handlers.on[type] = on_message;
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    sender = channel_new(ends[0], &handlers, nullptr);
    channel_flush(sender);
    g_assert_true(write(ends[0], bytes, length) == (ssize_t)length);
    channel_finish(channel_new(ends[1], &handlers, &closed));
    g_assert_true(closed);
    channel_free(sender);

    if (length > sizeof(uint32_t))
        check_round_trip(bytes + sizeof(uint32_t), length - sizeof(uint32_t));
}
