#include "common/config/settings.h"

#define SUPERVISOR 0u
#define POLLER (1u << ROLE_POLLER)
#define EXECUTOR (1u << ROLE_EXECUTOR)
#define ALL (POLLER | EXECUTOR)

#define SERVICE(field) .key = #field, .offset = offsetof(struct service_config, field)
#define DATABASE(field) .key = #field, .offset = offsetof(struct database_config, field)
#define ENGINE(field) .key = #field, .offset = offsetof(struct engine_config, field)
#define JOB(field) .key = #field, .offset = offsetof(struct job_config, field)

static const char *const levels[] = {"debug", "info", "warning", "error", NULL};
static const char *const dialects[] = {"camunda7", "camunda8", NULL};
static const char *const auths[] = {"none", "basic", "bearer", "oauth", NULL};
static const char *const cases[] = {"camel", "exact", NULL};

static const struct setting service_settings[] = {
    {SERVICE(control_socket), VALUE_PATH, SUPERVISOR, RUNSTATEDIR "/lockstep/control"},
    {SERVICE(admin_listen), VALUE_ADDRESS, SUPERVISOR},
    {SERVICE(environment), VALUE_NAME, EXECUTOR},
    {SERVICE(log_level), VALUE_CHOICE, ALL, "info", .choices = levels},
    {SERVICE(heartbeat_timeout), VALUE_DURATION, SUPERVISOR, "10s", SECOND, HOUR},
    {SERVICE(drain_timeout), VALUE_DURATION, SUPERVISOR, "30s", 0, DAY},
    {0},
};

static const struct setting database_settings[] = {
    {DATABASE(conninfo), VALUE_CONNINFO, EXECUTOR},
    {DATABASE(password), VALUE_SECRET, EXECUTOR},
    {DATABASE(pool), VALUE_COUNT, ALL, "8", 1, 1000},
    {DATABASE(connect_timeout), VALUE_DURATION, EXECUTOR, "10s", SECOND, HOUR},
    {0},
};

static const struct setting engine_settings[] = {
    {ENGINE(type), VALUE_CHOICE, POLLER, .choices = dialects},
    {ENGINE(url), VALUE_URL, POLLER},
    {ENGINE(auth), VALUE_CHOICE, POLLER, .choices = auths},
    {ENGINE(user), VALUE_TEXT, POLLER},
    {ENGINE(password), VALUE_SECRET, POLLER},
    {ENGINE(token), VALUE_SECRET, POLLER},
    {ENGINE(token_url), VALUE_URL, POLLER},
    {ENGINE(client_id), VALUE_TEXT, POLLER},
    {ENGINE(client_secret), VALUE_SECRET, POLLER},
    {ENGINE(audience), VALUE_TEXT, POLLER},
    {ENGINE(scope), VALUE_TEXT, POLLER},
    {ENGINE(ca_file), VALUE_FILE, POLLER},
    {ENGINE(cert_file), VALUE_FILE, POLLER},
    {ENGINE(key_file), VALUE_FILE, POLLER},
    {ENGINE(key_password), VALUE_SECRET, POLLER},
    {ENGINE(proxy), VALUE_SECRET, POLLER}, /* its URL may hold a password */
    {ENGINE(tenant), VALUE_TEXT, POLLER},
    {ENGINE(poll), VALUE_DURATION, POLLER, "10s", 100, 30 * MINUTE},
    {ENGINE(poll_grace), VALUE_DURATION, POLLER, "10s", 100, HOUR},
    {ENGINE(timeout), VALUE_DURATION, POLLER, "30s", 100, HOUR},
    {ENGINE(connections), VALUE_COUNT, POLLER, "96", 1, 1000},
    {ENGINE(priority), VALUE_FLAG, POLLER, "yes"},
    {0},
};

static const struct setting job_settings[] = {
    {JOB(sql), VALUE_TEXT, EXECUTOR},
    {JOB(engine), VALUE_LIST, POLLER},
    {JOB(concurrency), VALUE_COUNT, EXECUTOR, NULL, 1, 1000},
    {JOB(timeout), VALUE_DURATION, EXECUTOR, "60s", 10, 20 * DAY},
    {JOB(lock), VALUE_DURATION, POLLER, "30s", SECOND, DAY},
    {JOB(retries), VALUE_COUNT, ALL, "3", 1, 1000000},
    {JOB(backoff), VALUE_DURATION, ALL, "10s", 0, 30 * DAY},
    {JOB(backoff_max), VALUE_DURATION, ALL, "10m", 0, 30 * DAY},
    {JOB(variables), VALUE_LIST, EXECUTOR},
    {JOB(variable_case), VALUE_CHOICE, EXECUTOR, "camel", .choices = cases},
    {JOB(tenant), VALUE_LIST, POLLER},
    {JOB(without_tenant), VALUE_FLAG, POLLER, "no"},
    {JOB(process), VALUE_LIST, POLLER},
    {JOB(definition), VALUE_LIST, POLLER},
    {JOB(version_tag), VALUE_TEXT, POLLER},
    {JOB(business_id), VALUE_TEXT, ALL},
    {JOB(idempotency_key), VALUE_LIST, EXECUTOR},
    {JOB(group_commit), VALUE_FLAG, EXECUTOR, "no"},
    {"on_illegal", offsetof(struct job_config, illegal_code), VALUE_ON_ILLEGAL, EXECUTOR,
     "incident"},
    {JOB(breaker), VALUE_COUNT, EXECUTOR, "10", 0, 1000000},
    {0},
};

const struct section_type section_types[SECTION_KINDS] = {
    [SECTION_LOCKSTEP] = {"lockstep", service_settings, NEVER_NAMED},
    [SECTION_DATABASE] = {"database", database_settings, NEVER_NAMED},
    [SECTION_ENGINE] = {"engine", engine_settings, MAYBE_NAMED},
    [SECTION_JOBS] = {"jobs", job_settings, NEVER_NAMED},
    [SECTION_JOB] = {"job", job_settings, ALWAYS_NAMED},
};

const struct setting *setting_find(enum section_kind kind, const char *key)
{
    for (const struct setting *setting = section_types[kind].settings; setting->key; setting++) {
        if (same(setting->key, key))
            return setting;
    }
    return NULL;
}
