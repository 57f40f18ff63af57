/*
 * A message is a msgpack array: its type, then its fields in the order given here. Strings carry
 * their closing NUL, so that the receiver can use them where they lie.
 */
#include "common/ipc/messages.h"

#define MOST_FIELDS 30

struct field {
    enum {
        END,
        INTEGER,
        TEXT,
        OPTIONAL_TEXT
    } kind;
    size_t offset;
};

/* clang-format off */
#define INT(type, field) {INTEGER, offsetof(struct type, field)}
#define STR(type, field) {TEXT, offsetof(struct type, field)}
#define OPT(type, field) {OPTIONAL_TEXT, offsetof(struct type, field)}

#define JOB_LAYOUT { \
    INT(job, ticket), STR(job, engine), OPT(job, cluster), STR(job, type), STR(job, id), \
    STR(job, instance_id), OPT(job, root_id), OPT(job, start_event), OPT(job, process), \
    OPT(job, definition), OPT(job, element), OPT(job, business_key), OPT(job, business_id), \
    OPT(job, tenant), OPT(job, listener), OPT(job, listener_event), OPT(job, headers), \
    OPT(job, variables), OPT(job, problem), OPT(job, fetched_for), OPT(job, caller), \
    OPT(job, idempotency_key), OPT(job, correlation_id), OPT(job, worker), INT(job, resumed), \
    INT(job, retries), INT(job, deaths), INT(job, deaths_alone)}
/* clang-format on */

static const struct layout {
    const char *name;
    size_t size;
    struct field fields[MOST_FIELDS];
} layouts[MESSAGE_TYPES] = {
    [MESSAGE_HELLO] = {"hello", sizeof(struct hello), {INT(hello, version)}},
    [MESSAGE_CONFIG] = {"config", sizeof(struct document), {STR(document, json)}},
    [MESSAGE_PAUSED] = {"paused", sizeof(struct document), {STR(document, json)}},
    [MESSAGE_PING] = {"ping", sizeof(struct ping), {INT(ping, serial), INT(ping, detailed)}},
    [MESSAGE_DRAIN] = {"drain"},
    [MESSAGE_REPORT] = {"report",
                        sizeof(struct report),
                        {INT(report, serial), STR(report, state), STR(report, counters)}},
    [MESSAGE_EVENTS] = {"events"},
    [MESSAGE_JOB] = {"job", sizeof(struct job), JOB_LAYOUT},
    [MESSAGE_RESUME] = {"resume", sizeof(struct job), JOB_LAYOUT},
    [MESSAGE_UNRESUMED] = {"unresumed",
                           sizeof(struct unresumed),
                           {STR(unresumed, job_id), INT(unresumed, gone),
                            INT(unresumed, again_in)}},
    [MESSAGE_CANCEL] = {"cancel", sizeof(struct ticket), {INT(ticket, ticket)}},
    [MESSAGE_KEY] = {"key", sizeof(struct key), {INT(key, ticket), OPT(key, business_key)}},
    [MESSAGE_FIND_KEY] = {"find key", sizeof(struct ticket), {INT(ticket, ticket)}},
    [MESSAGE_ANSWER] = {"answer",
                        sizeof(struct answer),
                        {STR(answer, engine), STR(answer, job_id), STR(answer, answer),
                         OPT(answer, detail), INT(answer, receipt), INT(answer, heard_at)}},
    [MESSAGE_SUBSCRIPTION] = {"subscription",
                              sizeof(struct subscription),
                              {STR(subscription, type), OPT(subscription, variables),
                               STR(subscription, fingerprint), INT(subscription, wants_headers)}},
    [MESSAGE_CREDIT] = {"credit",
                        sizeof(struct credit),
                        {STR(credit, type), INT(credit, limit), INT(credit, total)}},
    [MESSAGE_RUNS_ALONE] = {"runs alone", sizeof(struct ticket), {INT(ticket, ticket)}},
    [MESSAGE_OUTCOME] = {"outcome",
                         sizeof(struct outcome),
                         {INT(outcome, ticket), INT(outcome, kind), OPT(outcome, variables),
                          OPT(outcome, types), OPT(outcome, error_code), OPT(outcome, message),
                          INT(outcome, retries), INT(outcome, retry_in), INT(outcome, replayed),
                          INT(outcome, receipt), OPT(outcome, wait), INT(outcome, status),
                          INT(outcome, reference)}},
    [MESSAGE_REQUEST] = {"request",
                         sizeof(struct request),
                         {STR(request, command), OPT(request, argument)}},
    [MESSAGE_REPLY] = {"reply", sizeof(struct reply), {OPT(reply, json), OPT(reply, error)}},
};

static int64_t *integer_at(const void *body, const struct field *field)
{
    return (int64_t *)((char *)body + field->offset);
}

static const char **text_at(const void *body, const struct field *field)
{
    return (const char **)((char *)body + field->offset);
}

static size_t count_fields(enum message_type type)
{
    size_t count = 0;

    while (layouts[type].fields[count].kind != END)
        count++;
    return count;
}

const char *message_name(enum message_type type)
{
    return layouts[type].name;
}

void message_pack(msgpack_packer *packer, enum message_type type, const void *body)
{
    msgpack_pack_array(packer, 1 + count_fields(type));
    msgpack_pack_int(packer, (int)type);
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): every type has a layout. */
    for (const struct field *field = layouts[type].fields; field->kind != END; field++) {
        const char *text = field->kind == INTEGER ? nullptr : *text_at(body, field);

        if (field->kind == INTEGER) {
            msgpack_pack_int64(packer, *integer_at(body, field));
        } else if (text) {
            size_t size = strlen(text) + 1;

            msgpack_pack_str(packer, size);
            msgpack_pack_str_body(packer, text, size);
        } else {
            msgpack_pack_nil(packer);
        }
    }
}

static bool unpack_field(const msgpack_object *value, const struct field *field, void *body)
{
    if (field->kind == INTEGER) {
        *integer_at(body, field) = value->via.i64;
        return value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
               (value->type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->via.u64 <= INT64_MAX);
    }
    if (value->type != MSGPACK_OBJECT_STR) {
        *text_at(body, field) = nullptr;
        return value->type == MSGPACK_OBJECT_NIL && field->kind == OPTIONAL_TEXT;
    }
    *text_at(body, field) = value->via.str.ptr;
    return value->via.str.size > 0 &&
           strnlen(value->via.str.ptr, value->via.str.size) + 1 == value->via.str.size;
}

bool message_unpack(const char *bytes, size_t length, enum message_type *type,
                    union message *message, GError **error)
{
    static msgpack_zone *zone;
    const msgpack_object *items;
    msgpack_object root;

    if (!zone)
        zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    msgpack_zone_clear(zone);
    if (msgpack_unpack(bytes, length, nullptr, zone, &root) != MSGPACK_UNPACK_SUCCESS ||
        root.type != MSGPACK_OBJECT_ARRAY || root.via.array.size == 0)
        return fail(error, "a frame is not one msgpack array");
    items = root.via.array.ptr;
    if (items[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER || items[0].via.u64 >= MESSAGE_TYPES)
        return fail(error, "a message is of an unknown type");
    *type = (enum message_type)items[0].via.u64;
    if (root.via.array.size != 1 + count_fields(*type))
        return fail(error, "a %s message has the wrong number of fields", message_name(*type));
    for (size_t i = 1; i < root.via.array.size; i++) {
        if (!unpack_field(&items[i], &layouts[*type].fields[i - 1], message))
            return fail(error, "field %zu of a %s message is bad", i, message_name(*type));
    }
    return true;
}

void *message_copy(enum message_type type, const void *body)
{
    const struct layout *layout = &layouts[type];
    size_t size = layout->size;
    char *copy, *end;

    for (const struct field *field = layout->fields; field->kind != END; field++) {
        if (field->kind != INTEGER && *text_at(body, field))
            size += strlen(*text_at(body, field)) + 1;
    }
    copy = memcpy(g_malloc(size), body, layout->size);
    end = copy + layout->size;
    for (const struct field *field = layout->fields; field->kind != END; field++) {
        if (field->kind != INTEGER && *text_at(body, field)) {
            *text_at(copy, field) = end;
            end = stpcpy(end, *text_at(body, field)) + 1;
        }
    }
    return copy;
}
