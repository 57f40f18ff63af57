#include "common/config/rules.h"

#include "common/base/text.h"
#include "common/config/source.h"
#include "common/http/signature.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

/* The settings of each kind of auth. One that belongs to another kind would be ignored. */
static const struct {
    const char *key;
    int auth;
    bool required;
} credentials[] = {
    {"user", AUTH_BASIC, true},      {"password", AUTH_BASIC, true},
    {"token", AUTH_BEARER, true},    {"token_url", AUTH_OAUTH, true},
    {"client_id", AUTH_OAUTH, true}, {"client_secret", AUTH_OAUTH, true},
    {"audience", AUTH_OAUTH, false}, {"scope", AUTH_OAUTH, false},
};

bool require(const struct config *config, const struct section *section, const char *key,
             const char *hint, GError **error)
{
    return source_lookup(config->source, section, key) ||
           fail_at(error, section->place, hint, "[%s] needs %s", section->title, key);
}

struct place place_of(const struct config *config, const struct section *section, const char *key)
{
    const struct entry *entry = source_lookup(config->source, section, key);

    return entry ? entry->place : section->place;
}

bool check_transport(const struct config *config, const struct section *section, GError **error)
{
    const struct entry *entry;

    if (source_lookup(config->source, section, "key_file") &&
        !require(config, section, "cert_file", "it goes with key_file", error))
        return false;
    ARRAY_EACH (entry, section->entries) {
        if (entry->setting->type == VALUE_FILE && *entry->value && access(entry->value, R_OK) < 0)
            return fail_at(error, entry->place, "name a PEM file that this user may read",
                           "cannot read %s %s: %s", entry->setting->key, entry->value,
                           g_strerror(errno));
    }
    return true;
}

static bool check_credentials(const struct config *config, const struct section *section,
                              const struct engine_config *engine, GError **error)
{
    const char *const *kinds = setting_find(SECTION_ENGINE, "auth")->choices;

    for (size_t i = 0; i < G_N_ELEMENTS(credentials); i++) {
        const struct entry *entry = source_lookup(config->source, section, credentials[i].key);
        g_autofree char *hint =
            g_strdup_printf("it goes with auth = %s", kinds[credentials[i].auth]);

        if (credentials[i].auth != engine->auth && entry)
            return fail_at(error, entry->place, hint, "%s is not used with auth = %s",
                           credentials[i].key, kinds[engine->auth]);
        if (credentials[i].auth == engine->auth && credentials[i].required &&
            !require(config, section, credentials[i].key, hint, error))
            return false;
    }
    return true;
}

static bool check_engine(const struct config *config, const struct section *section, GError **error)
{
    const struct engine_config *engine =
        config_engine(config, or_else(section->name, DEFAULT_ENGINE));

    if (!require(config, section, "type", "add type = camunda7 or type = camunda8", error) ||
        !require(config, section, "url", "add the address of its REST API", error))
        return false;
    if (strpbrk(engine->url, "?#"))
        return fail_at(error, place_of(config, section, "url"),
                       "give the REST API's base, to which paths can be added",
                       "url %s has a query or a fragment", engine->url);
    return check_credentials(config, section, engine, error) &&
           check_transport(config, section, error);
}

bool check_webhook_secret(const struct config *config, const struct section *section,
                          const char *secret, GError **error)
{
    return webhook_secret_is_valid(secret) ||
           fail_at(error, place_of(config, section, "secret"),
                   "write whsec_ and then the output of: openssl rand -base64 32",
                   "secret is not base64, as Standard Webhooks has it");
}

bool check_restrictions(const struct section *section, const struct restriction *list, int kind,
                        const char *kind_name, GError **error)
{
    for (; list->key; list++) {
        const struct entry *entry = section_entry(section, list->key);

        if (entry && *entry->value && !(list->kinds & 1u << kind))
            return fail_at(error, entry->place, "remove it", "%s is not used with %s", list->key,
                           kind_name);
    }
    return true;
}

/* Ignoring a filter would run the handler on jobs that it is not meant for. */
static bool check_filters(const struct config *config, const struct section *section,
                          const struct engine_config *engine, GError **error)
{
    static const char *const camunda7_only[] = {"process", "definition", "version_tag"};

    for (size_t i = 0; engine->type == ENGINE_CAMUNDA8 && i < G_N_ELEMENTS(camunda7_only); i++) {
        const struct entry *entry = source_lookup(config->source, section, camunda7_only[i]);

        if (entry)
            return fail_at(error, entry->place, "give these tasks a job type of their own",
                           "Camunda 8 cannot filter jobs by %s", camunda7_only[i]);
    }
    return true;
}

static bool check_job(const struct config *config, const struct section *section, GError **error)
{
    const struct job_config *job = config_job(config, section->name);
    const struct engine_config *engine;

    if (!rules_for_handler(config, section, error))
        return false;
    if (config->engines->len == 0)
        return fail_at(error, section->place, "add an [engine] section with type and url",
                       "[%s] has no engine to take jobs from", section->title);
    for (char **name = job->engine; name && *name; name++) {
        if (!config_engine(config, *name))
            return fail_at(error, place_of(config, section, "engine"),
                           "name an [engine NAME] section; a plain [engine] is called default",
                           "there is no engine \"%s\"", *name);
    }
    if (job->tenant && job->without_tenant)
        return fail_at(error, place_of(config, section, "without_tenant"), "keep one of the two",
                       "tenant and without_tenant exclude each other");
    ARRAY_EACH (engine, config->engines) {
        if (config_job_uses(job, engine) && !check_filters(config, section, engine, error))
            return false;
    }
    return true;
}

static bool check_listener(const struct config *config, const struct section *section,
                           GError **error)
{
    return config->inbox.listen ||
           fail_at(error, section->place, "add listen = 127.0.0.1:8470 under [inbox]",
                   "[%s] needs the inbox to listen", section->title);
}

static bool check_sender(const struct config *config, const struct section *section,
                         const struct source_config *source, GError **error)
{
    static const struct restriction by_auth[] = {
        {"tolerance", 1u << SENDER_STANDARD_WEBHOOKS | 1u << SENDER_STRIPE},
        {"signature_header", 1u << SENDER_HMAC},
        {}};
    g_auto(GStrv) secrets = text_lines(or_else(source->secret, ""));

    if (!require(config, section, "auth",
                 "it is standard-webhooks, stripe, hmac, bearer, basic or none", error) ||
        !check_restrictions(section, by_auth, source->auth, "this auth", error))
        return false;
    if (source->auth == SENDER_NONE)
        return !source->secret ||
               fail_at(error, place_of(config, section, "secret"),
                       "choose another auth, or remove it", "secret is not used with auth = none");
    for (char **secret = secrets; source->auth == SENDER_STANDARD_WEBHOOKS && *secret; secret++) {
        if (!check_webhook_secret(config, section, *secret, error))
            return false;
    }
    return require(config, section, "secret", "add secret_file = FILE", error) &&
           (source->auth != SENDER_HMAC ||
            require(config, section, "signature_header", "name the header that holds the signature",
                    error));
}

static bool check_source(const struct config *config, const struct section *section, GError **error)
{
    static const struct restriction of_messages[] = {
        {"ttl", 0}, {"engine", 0}, {"correlation_variable", 0}, {}};
    const struct source_config *source = config_source(config, section->name);
    bool over_http = source->endpoint.type == PROTOCOL_HTTP;

    if (same(section->name, FINDINGS_SOURCE))
        return fail_at(error, section->place, "choose another", "this name is Lockstep's own");
    if (!rules_for_endpoint(config, section, error) ||
        (over_http && !check_sender(config, section, source, error)))
        return false;
    if (!!source->message + source->results + !!source_lookup(config->source, section, "sql") != 1)
        return fail_at(error, section->place,
                       "its events go to a function or to a message, or are jobs' results",
                       "[%s] needs either sql or message, or results = yes", section->title);
    if (!source->message && !check_restrictions(section, of_messages, 0, "sql or results", error))
        return false;
    if (source->dead_letter && !config_destination(config, source->dead_letter))
        return fail_at(error, place_of(config, section, "dead_letter"),
                       "name a [destination NAME] section", "there is no destination \"%s\"",
                       source->dead_letter);
    if (source->message && !source->business_id && source->endpoint.type != PROTOCOL_KAFKA &&
        !require(config, section, "correlation_key", "a message needs it, or a business_id", error))
        return false;
    return !over_http || check_listener(config, section, error);
}

static bool check_command(const struct config *config, const struct section *section,
                          GError **error)
{
    const struct command_config *command = config_command(config, section->name);

    if (command->wait &&
        !g_regex_match_simple("\\A(end|user_task(:\\S+)?)\\z", command->wait, 0, 0))
        return fail_at(error, place_of(config, section, "wait"),
                       "it is user_task, user_task:ELEMENT or end", "bad value \"%s\" for wait",
                       command->wait);
    if (command->wait && config->engines->len == 0)
        return fail_at(error, section->place, "add an [engine] section with type and url",
                       "[%s] has no engine to wait for", section->title);
    return require(config, section, "sql", "add sql = SCHEMA.FUNCTION", error) &&
           require(config, section, "token", "add token_file = FILE", error) &&
           check_listener(config, section, error);
}

static bool check_section(const struct config *config, const struct section *section,
                          GError **error)
{
    switch (section->kind) {
    case SECTION_LOCKSTEP:
        return strlen(config->service.control_socket) < sizeof((struct sockaddr_un){}.sun_path) ||
               fail_at(error, place_of(config, section, "control_socket"),
                       "a socket's path has at most 107 bytes", "control_socket is too long");
    case SECTION_DATABASE:
        return require(config, section, "conninfo", "add conninfo = dbname=NAME under [database]",
                       error);
    case SECTION_ENGINE:
        return check_engine(config, section, error);
    case SECTION_DESTINATION:
        return rules_for_endpoint(config, section, error);
    case SECTION_HANDLER:
        return rules_for_handler(config, section, error);
    case SECTION_RECONCILER:
    case SECTION_PROCESS:
    case SECTION_CHECK:
        return rules_for_reconciler(config, section, error);
    case SECTION_INBOX:
        return check_transport(config, section, error);
    case SECTION_SOURCE:
        return check_source(config, section, error);
    case SECTION_COMMAND:
        return check_command(config, section, error);
    case SECTION_JOB:
        return check_job(config, section, error);
    default:
        return true;
    }
}

bool rules_check(const struct config *config, GError **error)
{
    const struct section *section;

    ARRAY_EACH (section, config->source->sections) {
        if (!check_section(config, section, error))
            return false;
    }
    return true;
}
