/*
 * The settings in force. A config never changes once it is built: a reload builds another.
 * settings.c declares each field with its default and range.
 */
#pragma once

#include "common/base/json.h"
#include "common/base/role.h"
#include "common/config/reconciler.h"

#define CONFIG_DEFAULT_PATH SYSCONFDIR "/lockstep/lockstep.conf"

#define DEFAULT_ENGINE "default"

/* The source whose events are findings, for on_finding. */
#define FINDINGS_SOURCE "lockstep:findings"

enum log_level {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARNING,
    LEVEL_ERROR
};
enum engine_type {
    ENGINE_CAMUNDA7,
    ENGINE_CAMUNDA8
};
enum engine_auth {
    AUTH_NONE,
    AUTH_BASIC,
    AUTH_BEARER,
    AUTH_OAUTH
};
enum variable_case {
    CASE_CAMEL,
    CASE_EXACT
};

struct service_config {
    const char *control_socket;
    const char *admin_listen;
    const char *environment, *organization;
    int log_level;
    int64_t heartbeat_timeout;
    int64_t drain_timeout;
};

struct database_config {
    const char *conninfo;
    const char *password;
    int64_t pool;
    int64_t connect_timeout;
};

/* How to reach an HTTP server. */
struct transport_config {
    const char *ca_file; /* replaces the system's authorities */
    const char *cert_file, *key_file, *key_password;
    const char *proxy; /* NULL for the environment's, "none" for a direct connection */
};

struct engine_config {
    const char *name;
    int type;
    const char *url;
    int auth;
    const char *user;
    const char *password;
    const char *token;
    const char *token_url;
    const char *client_id;
    const char *client_secret;
    const char *audience;
    const char *scope;
    struct transport_config transport;
    const char *tenant;
    int64_t poll;
    int64_t poll_grace;
    int64_t timeout;
    int64_t settle;
    int64_t connections;
    bool priority;
};

struct outbox_config {
    int64_t retries;
    int64_t backoff;
    int64_t backoff_max;
    int64_t interval;
    bool notify;
};

enum protocol {
    PROTOCOL_HTTP,
    PROTOCOL_KAFKA,
    PROTOCOL_AMQP
};
enum tls_use {
    TLS_AUTO,
    TLS_YES,
    TLS_NO
};

/* The far end of a destination or a source. */
struct endpoint_config {
    int type;
    const char *url;
    struct transport_config transport;
    const char *user, *password;

    const char *brokers, *group, *sasl;
    char **topic;
    int tls;
    const char *kafka; /* librdkafka's own settings, NAME=value on each line */

    const char *exchange, *routing_key, *queue;
};

struct destination_config {
    const char *name;
    struct endpoint_config endpoint;
    const char *secret;
    const char *token;
    int64_t timeout;
    int64_t connections;
};

enum handler_use {
    USE_JOB,
    USE_EVENT,
    USE_COMMAND,
    USES
};

enum handler_kind {
    HANDLER_SQL,
    HANDLER_HTTP,
    HANDLER_EXEC,
    HANDLER_DISPATCH,
    HANDLER_ROUTED
};

/*
 * A job type, or the like part of a source or a command. Lists end in NULL, and are NULL when they
 * are not set.
 */
struct job_config {
    const char *name;
    enum handler_use use;
    const char *title; /* its section's */
    enum handler_kind kind;
    const char *sql; /* for the other kinds, the function that applies their result */
    const char *http, *exec, *dispatch, *apply;
    const char *token, *secret, *env;
    struct transport_config transport;
    int64_t max_pending;
    bool require_business_id;
    int64_t business_id_wait;

    /* A routed job type has a route for each [handler]: its own settings under the handler's. */
    const char *route; /* the [handler]'s name, or NULL for a job type's own handler */

    char **engine;
    int64_t concurrency;
    int64_t timeout;
    int64_t lock;
    int64_t retries;
    int64_t backoff;
    int64_t backoff_max;
    char **variables;
    int variable_case;
    char **tenant;
    bool without_tenant;
    char **process;
    char **definition;
    const char *version_tag;
    const char *business_id;
    char **idempotency_key;
    bool group_commit;
    const char *illegal_code; /* on_illegal's BPMN error code; NULL for an incident */
    int64_t breaker;
};

struct inbox_config {
    const char *listen;
    const char *cert_file, *key_file;
    char **allow_origin;
    int64_t max_body;
    int64_t max_connections;
    int64_t max_waiters;
    int64_t request_timeout;
    int64_t max_wait;
};

enum sender_auth {
    SENDER_STANDARD_WEBHOOKS,
    SENDER_STRIPE,
    SENDER_HMAC,
    SENDER_BEARER,
    SENDER_BASIC,
    SENDER_NONE
};

struct source_config {
    struct job_config handler;
    struct endpoint_config endpoint;
    int auth;
    const char *secret;
    const char *signature_header;
    int64_t tolerance;
    const char *event_id, *event_type, *business_id, *correlation_key;
    const char *message, *engine, *correlation_variable;
    int64_t ttl;
    bool results;
    const char *dead_letter;
};

struct command_config {
    struct job_config handler;
    const char *token;
    const char *business_id;
    const char *wait;
    const char *location;
    int64_t wait_for;
};

struct config {
    struct service_config service;
    struct database_config database;
    struct outbox_config outbox;
    GPtrArray *engines;
    GPtrArray *destinations;
    GPtrArray *jobs;
    struct inbox_config inbox;
    GPtrArray *sources, *commands;
    GPtrArray *handlers; /* the struct job_config of every job type, route, source and command */
    struct reconciler_config reconciler;
    GPtrArray *processes, *checks;
    GPtrArray *derived; /* handlers without a section of their own */
    struct source *source;
    GPtrArray *lists;
};

#define CONFIG_BLANK 1 /* the error's code for files that hold no setting at all */
enum config_extent {
    CONFIG_WHOLE,
    CONFIG_SOCKET_ONLY
};

/*
 * Reads and checks a file and the conf.d beside it. An error reads "FILE:LINE: what", then a
 * line "hint: ...".
 *
 * CONFIG_SOCKET_ONLY finds control_socket and minds nothing else, so that a running daemon can be
 * steered while its file has a mistake, and by users who may not read its secrets.
 */
struct config *config_load(const char *path, enum config_extent extent, GError **error);
void config_free(struct config *config);

/* For config_load. */
struct config *config_new(const char *path);
bool config_build(struct config *config, GError **error);

/* What one role may know, and the config that its process builds from that. */
json_object *config_export(const struct config *config, enum role role);
struct config *config_import(json_object *exported, GError **error);

/* Every effective setting as {"section": {"key": "value"}}, with secrets hidden. */
json_object *config_describe(const struct config *config);

const struct engine_config *config_engine(const struct config *config, const char *name);
const struct destination_config *config_destination(const struct config *config, const char *name);
const struct job_config *config_job(const struct config *config, const char *name);
const struct source_config *config_source(const struct config *config, const char *name);
const struct command_config *config_command(const struct config *config, const char *name);

/* A topic or a routing key with {organization}, {environment} and {taskType} filled in. */
char *config_fill_pattern(const struct config *config, const char *pattern, const char *type);

/* Whether there is anything for this role to do. */
bool config_needs(const struct config *config, enum role role);

bool config_job_uses(const struct job_config *job, const struct engine_config *engine);
int config_log_priority(const struct config *config);
