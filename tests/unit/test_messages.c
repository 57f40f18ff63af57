#include "common/ipc/messages.h"
#include "tests/unit/units.h"

static const struct job job = {.ticket = INT64_MAX,
                               .engine = "default",
                               .type = "pay",
                               .id = "1",
                               .instance_id = "",
                               .variables = "{\"é\":1}",
                               .retries = -1};

static msgpack_sbuffer *pack(enum message_type type, const void *body)
{
    msgpack_sbuffer *buffer = msgpack_sbuffer_new();
    msgpack_packer packer;

    msgpack_packer_init(&packer, buffer, msgpack_sbuffer_write);
    message_pack(&packer, type, body);
    return buffer;
}

static bool unpacks(const char *bytes, size_t length)
{
    enum message_type type;
    union message message;

    return message_unpack(bytes, length, &type, &message, nullptr);
}

static void a_copy_outlives_its_frame(void **state)
{
    msgpack_sbuffer *buffer = pack(MESSAGE_JOB, &job);
    g_autofree struct job *copy = nullptr;
    enum message_type type;
    union message message;

    assert_true(message_unpack(buffer->data, buffer->size, &type, &message, nullptr));
    assert_int_equal(type, MESSAGE_JOB);
    copy = message_copy(type, &message);
    memset(buffer->data, 0, buffer->size);
    msgpack_sbuffer_free(buffer);
    assert_int_equal(copy->ticket, INT64_MAX);
    assert_int_equal(copy->retries, -1);
    assert_string_equal(copy->variables, job.variables);
    assert_string_equal(copy->instance_id, "");
    assert_null(copy->tenant);
}

static void refuses_short_and_long_frames(void **state)
{
    msgpack_sbuffer *buffer = pack(MESSAGE_JOB, &job);

    for (size_t length = 0; length < buffer->size; length++)
        assert_false(unpacks(buffer->data, length));
    msgpack_sbuffer_write(buffer, "\x01", 1);
    assert_false(unpacks(buffer->data, buffer->size));
    msgpack_sbuffer_free(buffer);
}

#define UNPACKS(...)                                                                               \
    unpacks((const char *)(const unsigned char[]){__VA_ARGS__},                                    \
            sizeof((const unsigned char[]){__VA_ARGS__}))

static void checks_every_field(void **state)
{
    assert_true(UNPACKS(0x92, MESSAGE_CONFIG, 0xa2, 'x', 0));
    assert_false(UNPACKS(0x92, MESSAGE_CONFIG, 0xa2, 'x', 'y'));
    assert_false(UNPACKS(0x92, MESSAGE_CONFIG, 0xa3, 0, 'x', 0));
    assert_false(UNPACKS(0x92, MESSAGE_CONFIG, 0xa0));
    assert_false(UNPACKS(0x92, MESSAGE_CONFIG, 0xc0));
    assert_false(UNPACKS(0x92, MESSAGE_CONFIG, 7));
    assert_false(UNPACKS(0x92, MESSAGE_HELLO, 0xa1, 0));
    assert_false(UNPACKS(0x93, MESSAGE_HELLO, 1, 1));
    assert_false(UNPACKS(0x91, MESSAGE_TYPES));
}

int test_messages(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_outlives_its_frame),
        cmocka_unit_test(refuses_short_and_long_frames),
        cmocka_unit_test(checks_every_field),
    };

    return cmocka_run_group_tests_name("messages", tests, nullptr, nullptr);
}
