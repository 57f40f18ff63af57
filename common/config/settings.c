#include "common/config/settings.h"

#define SERVICE(field) .key = #field, .offset = offsetof(struct service_config, field)
#define DATABASE(field) .key = #field, .offset = offsetof(struct database_config, field)
#define ENGINE(field) .key = #field, .offset = offsetof(struct engine_config, field)
#define JOB(field) .key = #field, .offset = offsetof(struct job_config, field)
#define RECEIVING(field) .key = #field, .offset = offsetof(struct inbox_config, field)
#define SOURCE(field) .key = #field, .offset = offsetof(struct source_config, field)
#define COMMAND(field) .key = #field, .offset = offsetof(struct command_config, field)
#define SENDING(field) .key = #field, .offset = offsetof(struct outbox_config, field)
#define DESTINATION(field) .key = #field, .offset = offsetof(struct destination_config, field)

/* A proxy's URL may hold a password. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none. */
#define TLS_FILES(type, within, roles) \
    {"ca_file", offsetof(struct type, within.ca_file), VALUE_FILE, roles}, \
    {"cert_file", offsetof(struct type, within.cert_file), VALUE_FILE, roles}, \
    {"key_file", offsetof(struct type, within.key_file), VALUE_FILE, roles}, \
    {"key_password", offsetof(struct type, within.key_password), VALUE_SECRET, roles}

#define TRANSPORT(type, within, roles) \
    TLS_FILES(type, within, roles), \
    {"proxy", offsetof(struct type, within.proxy), VALUE_SECRET, roles}
/* NOLINTEND(bugprone-macro-parentheses) */

#define FAR_END(config, field) .key = #field, .offset = offsetof(struct config, endpoint.field)
#define ENDPOINT(config, roles) \
    {FAR_END(config, type), VALUE_CHOICE, roles, .choices = protocols}, \
    {FAR_END(config, url), VALUE_URL, roles, .choices = broker_schemes}, \
    {FAR_END(config, user), VALUE_TEXT, roles}, \
    {FAR_END(config, password), VALUE_SECRET, roles}, \
    {FAR_END(config, brokers), VALUE_TEXT, roles}, \
    {FAR_END(config, topic), VALUE_LIST, roles}, \
    {FAR_END(config, tls), VALUE_CHOICE, roles, "auto", .choices = tls_uses}, \
    {FAR_END(config, sasl), VALUE_NAME, roles}, \
    {FAR_END(config, kafka), VALUE_PROPERTIES, roles, .several = true}

#define HANDLER \
    {JOB(sql), VALUE_TEXT, EXECUTOR}, \
    {JOB(concurrency), VALUE_COUNT, EXECUTOR, nullptr, 1, 1000}, \
    {JOB(timeout), VALUE_DURATION, EXECUTOR, "60s", 10, 20 * DAY}, \
    {JOB(variable_case), VALUE_CHOICE, EXECUTOR, "camel", .choices = cases}

#define JOB_HANDLER \
    HANDLER, \
    {JOB(http), VALUE_URL, EXECUTOR}, \
    {JOB(exec), VALUE_TEXT, EXECUTOR}, \
    {JOB(dispatch), VALUE_TEXT, EXECUTOR}, \
    {JOB(apply), VALUE_TEXT, EXECUTOR}, \
    {JOB(token), VALUE_SECRET, EXECUTOR}, \
    {JOB(secret), VALUE_SECRET, EXECUTOR}, \
    TRANSPORT(job_config, transport, EXECUTOR), \
    {JOB(env), VALUE_SECRET, EXECUTOR, .several = true}, \
    {JOB(max_pending), VALUE_COUNT, EXECUTOR, nullptr, 1, 10000000}, \
    {JOB(variables), VALUE_LIST, EXECUTOR}, \
    {JOB(idempotency_key), VALUE_LIST, EXECUTOR}, \
    {JOB(require_business_id), VALUE_FLAG, EXECUTOR, "no"}
/* clang-format on */

static const char *const protocols[] = {"http", "kafka", "amqp", nullptr};
static const char *const broker_schemes[] = {"amqp", "amqps", nullptr};
static const char *const tls_uses[] = {"auto", "yes", "no", nullptr};
static const char *const sender_auths[] = {
    "standard-webhooks", "stripe", "hmac", "bearer", "basic", "none", nullptr};
static const char *const levels[] = {"debug", "info", "warning", "error", nullptr};
static const char *const dialects[] = {"camunda7", "camunda8", nullptr};
static const char *const auths[] = {"none", "basic", "bearer", "oauth", nullptr};
static const char *const cases[] = {"camel", "exact", nullptr};

static const struct setting service_settings[] = {
    {SERVICE(control_socket), VALUE_PATH, SUPERVISOR, RUNSTATEDIR "/lockstep/control"},
    {SERVICE(admin_listen), VALUE_ADDRESS, SUPERVISOR},
    {SERVICE(environment), VALUE_NAME, DATABASE_USERS},
    {SERVICE(organization), VALUE_NAME, OUTBOX | INBOX},
    {SERVICE(log_level), VALUE_CHOICE, ALL, "info", .choices = levels},
    {SERVICE(heartbeat_timeout), VALUE_DURATION, SUPERVISOR, "10s", SECOND, HOUR},
    {SERVICE(drain_timeout), VALUE_DURATION, SUPERVISOR, "30s", 0, DAY},
    {},
};

static const struct setting database_settings[] = {
    {DATABASE(conninfo), VALUE_CONNINFO, DATABASE_USERS},
    {DATABASE(password), VALUE_SECRET, DATABASE_USERS},
    {DATABASE(pool), VALUE_COUNT, WORKERS, "8", 1, 1000},
    {DATABASE(connect_timeout), VALUE_DURATION, DATABASE_USERS, "10s", SECOND, HOUR},
    {},
};

static const struct setting engine_settings[] = {
    {ENGINE(type), VALUE_CHOICE, ENGINE_USERS, .choices = dialects},
    {ENGINE(url), VALUE_URL, ENGINE_USERS},
    {ENGINE(auth), VALUE_CHOICE, ENGINE_USERS, .choices = auths},
    {ENGINE(user), VALUE_TEXT, ENGINE_USERS},
    {ENGINE(password), VALUE_SECRET, ENGINE_USERS},
    {ENGINE(token), VALUE_SECRET, ENGINE_USERS},
    {ENGINE(token_url), VALUE_URL, ENGINE_USERS},
    {ENGINE(client_id), VALUE_TEXT, ENGINE_USERS},
    {ENGINE(client_secret), VALUE_SECRET, ENGINE_USERS},
    {ENGINE(audience), VALUE_TEXT, ENGINE_USERS},
    {ENGINE(scope), VALUE_TEXT, ENGINE_USERS},
    TRANSPORT(engine_config, transport, ENGINE_USERS),
    {ENGINE(tenant), VALUE_TEXT, ENGINE_USERS},
    {ENGINE(poll), VALUE_DURATION, ENGINE_USERS, "10s", 100, 30 * MINUTE},
    {ENGINE(poll_grace), VALUE_DURATION, ENGINE_USERS, "10s", 100, HOUR},
    {ENGINE(timeout), VALUE_DURATION, ENGINE_USERS, "30s", 100, HOUR},
    {ENGINE(settle), VALUE_DURATION, OUTBOX, "30s", 100, DAY},
    {ENGINE(connections), VALUE_COUNT, ENGINE_USERS, "96", 1, 1000},
    {ENGINE(priority), VALUE_FLAG, ENGINE_USERS, "yes"},
    {},
};

static const struct setting job_settings[] = {
    JOB_HANDLER,
    {JOB(engine), VALUE_LIST, POLLER},
    {JOB(lock), VALUE_DURATION, WORKERS, "30s", SECOND, DAY},
    {JOB(retries), VALUE_COUNT, WORKERS, "3", 1, 1000000},
    {JOB(backoff), VALUE_DURATION, WORKERS, "10s", 0, 30 * DAY},
    {JOB(backoff_max), VALUE_DURATION, WORKERS, "10m", 0, 30 * DAY},
    {JOB(tenant), VALUE_LIST, POLLER},
    {JOB(without_tenant), VALUE_FLAG, POLLER, "no"},
    {JOB(process), VALUE_LIST, POLLER},
    {JOB(definition), VALUE_LIST, POLLER},
    {JOB(version_tag), VALUE_TEXT, POLLER},
    {JOB(business_id), VALUE_TEXT, WORKERS},
    {JOB(business_id_wait), VALUE_DURATION, EXECUTOR, "5m", 0, 30 * DAY},
    {JOB(group_commit), VALUE_FLAG, EXECUTOR, "no"},
    {"on_illegal", offsetof(struct job_config, illegal_code), VALUE_ON_ILLEGAL, EXECUTOR,
     "incident"},
    {JOB(breaker), VALUE_COUNT, EXECUTOR, "10", 0, 1000000},
    {},
};

static const struct setting handler_settings[] = {
    JOB_HANDLER,
    {},
};

static const struct setting outbox_settings[] = {
    {SENDING(retries), VALUE_COUNT, OUTBOX, "10", 1, 1000000},
    {SENDING(backoff), VALUE_DURATION, OUTBOX, "1s", 0, 30 * DAY},
    {SENDING(backoff_max), VALUE_DURATION, OUTBOX, "5m", 0, 30 * DAY},
    {SENDING(interval), VALUE_DURATION, OUTBOX, "1s", 10, HOUR},
    {SENDING(notify), VALUE_FLAG, OUTBOX, "yes"},
    {},
};

static const struct setting destination_settings[] = {
    ENDPOINT(destination_config, OUTBOX),
    {FAR_END(destination_config, exchange), VALUE_TEXT, OUTBOX},
    {FAR_END(destination_config, routing_key), VALUE_TEXT, OUTBOX},
    {DESTINATION(secret), VALUE_SECRET, OUTBOX},
    {DESTINATION(token), VALUE_SECRET, OUTBOX},
    TRANSPORT(destination_config, endpoint.transport, OUTBOX),
    {DESTINATION(timeout), VALUE_DURATION, OUTBOX, "30s", 100, HOUR},
    {DESTINATION(connections), VALUE_COUNT, OUTBOX, "16", 1, 1000},
    {},
};

static const struct setting inbox_settings[] = {
    {RECEIVING(listen), VALUE_ADDRESS, INBOX},
    {RECEIVING(cert_file), VALUE_FILE, INBOX},
    {RECEIVING(key_file), VALUE_FILE, INBOX},
    {RECEIVING(allow_origin), VALUE_LIST, INBOX},
    {RECEIVING(max_body), VALUE_COUNT, INBOX, "4194304", 1, 16 * MIB},
    {RECEIVING(max_connections), VALUE_COUNT, INBOX, "10000", 1, 1000000},
    {RECEIVING(max_waiters), VALUE_COUNT, INBOX, "8000", 1, 1000000},
    {RECEIVING(request_timeout), VALUE_DURATION, INBOX, "30s", 100, HOUR},
    {RECEIVING(max_wait), VALUE_DURATION, INBOX, "5m", 0, HOUR},
    {},
};

/* A source and a command begin with a struct job_config, so JOB() finds their handler's fields. */
static const struct setting source_settings[] = {
    ENDPOINT(source_config, INBOX),
    TLS_FILES(source_config, endpoint.transport, INBOX),
    {FAR_END(source_config, group), VALUE_TEXT, INBOX},
    {FAR_END(source_config, queue), VALUE_TEXT, INBOX},
    {JOB(max_pending), VALUE_COUNT, INBOX, "100000", 1, 1000000000},
    {SOURCE(results), VALUE_FLAG, INBOX | EXECUTOR, "no"},
    {SOURCE(dead_letter), VALUE_TEXT, INBOX},
    {SOURCE(auth), VALUE_CHOICE, INBOX, .choices = sender_auths},
    {SOURCE(secret), VALUE_SECRET, INBOX, .several = true},
    {SOURCE(signature_header), VALUE_NAME, INBOX},
    {SOURCE(tolerance), VALUE_DURATION, INBOX, "5m", SECOND, 30 * DAY},
    {SOURCE(event_id), VALUE_TEXT, INBOX},
    {SOURCE(event_type), VALUE_TEXT, INBOX},
    {SOURCE(business_id), VALUE_TEXT, INBOX},
    {SOURCE(correlation_key), VALUE_TEXT, INBOX},
    {SOURCE(message), VALUE_TEXT, INBOX | EXECUTOR},
    {SOURCE(ttl), VALUE_DURATION, INBOX, "1h", SECOND, 365 * DAY},
    {SOURCE(engine), VALUE_TEXT, INBOX},
    {SOURCE(correlation_variable), VALUE_TEXT, INBOX},
    HANDLER,
    {JOB(retries), VALUE_COUNT, EXECUTOR, "10", 1, 1000000},
    {JOB(backoff), VALUE_DURATION, EXECUTOR, "1s", 0, 30 * DAY},
    {JOB(backoff_max), VALUE_DURATION, EXECUTOR, "10m", 0, 30 * DAY},
    {JOB(breaker), VALUE_COUNT, EXECUTOR, "10", 0, 1000000},
    {},
};

static const struct setting command_settings[] = {
    HANDLER,
    {COMMAND(token), VALUE_SECRET, INBOX, .several = true},
    {COMMAND(business_id), VALUE_TEXT, INBOX},
    {COMMAND(wait), VALUE_TEXT, INBOX | EXECUTOR | RECONCILER},
    {COMMAND(location), VALUE_TEXT, INBOX},
    {COMMAND(wait_for), VALUE_DURATION, INBOX, "20s", 0, HOUR},
    {},
};

const struct section_type section_types[SECTION_KINDS] = {
    [SECTION_LOCKSTEP] = {"lockstep", service_settings, NEVER_NAMED},
    [SECTION_DATABASE] = {"database", database_settings, NEVER_NAMED},
    [SECTION_ENGINE] = {"engine", engine_settings, MAYBE_NAMED},
    [SECTION_JOBS] = {"jobs", job_settings, NEVER_NAMED},
    [SECTION_JOB] = {"job", job_settings, ALWAYS_NAMED},
    [SECTION_HANDLER] = {"handler", handler_settings, ALWAYS_NAMED},
    [SECTION_OUTBOX] = {"outbox", outbox_settings, NEVER_NAMED},
    [SECTION_DESTINATION] = {"destination", destination_settings, ALWAYS_NAMED},
    [SECTION_INBOX] = {"inbox", inbox_settings, NEVER_NAMED},
    [SECTION_SOURCE] = {"source", source_settings, ALWAYS_NAMED},
    [SECTION_COMMAND] = {"command", command_settings, ALWAYS_NAMED},
    [SECTION_RECONCILER] = {"reconciler", reconciler_settings, NEVER_NAMED},
    [SECTION_PROCESS] = {"process", process_settings, ALWAYS_NAMED},
    [SECTION_CHECK] = {"check", check_settings, ALWAYS_NAMED},
};

const struct setting *setting_find(enum section_kind kind, const char *key)
{
    for (const struct setting *setting = section_types[kind].settings; setting->key; setting++) {
        if (same(setting->key, key))
            return setting;
    }
    return nullptr;
}

bool setting_is_secret(const struct setting *setting)
{
    return setting->type == VALUE_SECRET || setting->type == VALUE_PROPERTIES;
}
