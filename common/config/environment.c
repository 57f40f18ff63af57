#include "common/config/environment.h"

#include <stdlib.h>

/* The first variable that is set wins. Those of one kind of auth count only for that kind. */
static const struct {
    const char *key;
    const char *variable;
    const char *auth;
} variables[] = {
    {"url", "CAMUNDA_REST_ADDRESS", nullptr},
    {"url", "ZEEBE_REST_ADDRESS", nullptr},
    {"tenant", "CAMUNDA_DEFAULT_TENANT_ID", nullptr},
    {"ca_file", "CAMUNDA_MTLS_CA_PATH", nullptr},
    {"ca_file", "CAMUNDA_CA_CERTIFICATE_PATH", nullptr},
    {"cert_file", "CAMUNDA_MTLS_CERT_PATH", nullptr},
    {"key_file", "CAMUNDA_MTLS_KEY_PATH", nullptr},
    {"key_password", "CAMUNDA_MTLS_KEY_PASSPHRASE", nullptr},
    {"client_id", "CAMUNDA_CLIENT_ID", "oauth"},
    {"client_secret", "CAMUNDA_CLIENT_SECRET", "oauth"},
    {"token_url", "CAMUNDA_OAUTH_URL", "oauth"},
    {"token_url", "CAMUNDA_AUTHORIZATION_SERVER_URL", "oauth"},
    {"audience", "CAMUNDA_TOKEN_AUDIENCE", "oauth"},
    {"scope", "CAMUNDA_OAUTH_SCOPE", "oauth"},
    {"scope", "CAMUNDA_TOKEN_SCOPE", "oauth"},
    {"user", "CAMUNDA_BASIC_AUTH_USERNAME", "basic"},
    {"password", "CAMUNDA_BASIC_AUTH_PASSWORD", "basic"},
};

/* Where auth is not given, these keys say which it is. */
static const struct {
    const char *key;
    const char *variable;
    const char *auth;
} signs[] = {
    {"client_id", "CAMUNDA_CLIENT_ID", "oauth"},
    {"token", nullptr, "bearer"},
    {"user", "CAMUNDA_BASIC_AUTH_USERNAME", "basic"},
};

static bool is_set(const char *variable)
{
    return variable && *or_else(getenv(variable), "");
}

static void suggest(struct source *source, struct section *engine, const char *key,
                    const char *value, struct place place)
{
    if (!source_lookup(source, engine, key))
        section_set(source, engine, setting_find(SECTION_ENGINE, key), value, place);
}

static void suggest_variable(struct source *source, struct section *engine, const char *key,
                             const char *variable)
{
    if (is_set(variable))
        suggest(source, engine, key, getenv(variable), (struct place){variable, 0});
}

static const char *value_of(const struct source *source, const struct section *engine,
                            const char *key)
{
    const struct entry *entry = source_lookup(source, engine, key);

    return entry ? entry->value : "";
}

static void choose_auth(struct source *source, struct section *engine, bool from_environment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (source_lookup(source, engine, signs[i].key))
            suggest(source, engine, "auth", signs[i].auth, engine->place);
    }
    if (from_environment) {
        suggest_variable(source, engine, "auth", "CAMUNDA_AUTH_STRATEGY");
        for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
            if (is_set(signs[i].variable))
                suggest(source, engine, "auth", signs[i].auth, engine->place);
        }
    }
    suggest(source, engine, "auth", "none", engine->place);
}

static bool is_camunda8(const struct source *source, const struct section *section)
{
    return section->kind == SECTION_ENGINE &&
           g_ascii_strcasecmp(value_of(source, section, "type"), "camunda8") == 0;
}

/* The variables describe one Camunda 8 cluster; with several, its secrets could reach another. */
static const struct section *only_camunda8(const struct source *source)
{
    const struct section *section, *found = nullptr;

    ARRAY_EACH (section, source->sections) {
        if (!is_camunda8(source, section))
            continue;
        if (found)
            return nullptr;
        found = section;
    }
    return found;
}

static void take_variables(struct source *source, struct section *engine)
{
    const char *auth = value_of(source, engine, "auth");

    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        if (!variables[i].auth || g_ascii_strcasecmp(variables[i].auth, auth) == 0)
            suggest_variable(source, engine, variables[i].key, variables[i].variable);
    }
}

void environment_complete(struct source *source)
{
    const struct section *described = only_camunda8(source);
    struct section *section;

    ARRAY_EACH (section, source->sections) {
        if (section->kind == SECTION_ENGINE)
            choose_auth(source, section, section == described);
        if (section == described)
            take_variables(source, section);
    }
}
