/* The far end of a [destination] or a [source]. */
#include "common/broker/broker.h"
#include "common/config/rules.h"

#define HTTP (1u << PROTOCOL_HTTP)
#define KAFKA (1u << PROTOCOL_KAFKA)
#define AMQP (1u << PROTOCOL_AMQP)

static const struct restriction of_both[] = {
    {"secret", HTTP},   {"user", KAFKA | AMQP}, {"password", KAFKA | AMQP},
    {"brokers", KAFKA}, {"topic", KAFKA},       {"tls", KAFKA},
    {"sasl", KAFKA},    {"kafka", KAFKA},       {}};

static const struct restriction of_destinations[] = {{"url", HTTP | AMQP},
                                                     {"token", HTTP},
                                                     {"proxy", HTTP},
                                                     {"connections", HTTP},
                                                     {"key_password", HTTP | KAFKA},
                                                     {"exchange", AMQP},
                                                     {"routing_key", AMQP},
                                                     {}};

static const struct restriction of_sources[] = {{"auth", HTTP},
                                                {"signature_header", HTTP},
                                                {"tolerance", HTTP},
                                                {"url", AMQP},
                                                {"queue", AMQP},
                                                {"group", KAFKA},
                                                {"ca_file", KAFKA | AMQP},
                                                {"cert_file", KAFKA | AMQP},
                                                {"key_file", KAFKA | AMQP},
                                                {"key_password", KAFKA},
                                                {"max_pending", KAFKA | AMQP},
                                                {}};

static bool check_pattern(const struct config *config, const struct section *section,
                          const char *key, const char *pattern, GError **error)
{
    g_autofree char *filled = config_fill_pattern(
        config, or_else(pattern, ""),
        section->kind == SECTION_DESTINATION && !same(key, "exchange") ? "type" : nullptr);

    if (strpbrk(filled, "{}"))
        return fail_at(error, place_of(config, section, key),
                       "{organization} and {environment} must be set under [lockstep], and "
                       "{taskType} is for a destination's topic or routing_key",
                       "%s %s has a placeholder that cannot be filled", key, filled);
    return !same(key, "topic") || topic_is_valid(filled) ||
           fail_at(error, place_of(config, section, key),
                   "use at most 249 letters, digits, \"_\", \".\" and \"-\"",
                   "Kafka has no topic such as %s", filled);
}

static bool check_scheme(const struct config *config, const struct section *section,
                         const char *url, const char *scheme, GError **error)
{
    return require(config, section, "url",
                   same(scheme, "http") ? "add the address to post events to"
                                        : "add url = amqp://HOST/VHOST",
                   error) &&
           (g_ascii_strncasecmp(url, scheme, strlen(scheme)) == 0 ||
            fail_at(error, place_of(config, section, "url"), "change url or type",
                    "url is not an %s or %ss URL", scheme, scheme));
}

static bool check_sasl(const struct config *config, const struct section *section,
                       const struct endpoint_config *endpoint, GError **error)
{
    if (!endpoint->sasl && !endpoint->user && !endpoint->password)
        return true;
    if (!g_regex_match_simple("\\A(plain|scram-sha-(256|512))\\z", or_else(endpoint->sasl, ""),
                              G_REGEX_CASELESS, 0))
        return fail_at(error, place_of(config, section, "sasl"),
                       "it is plain, scram-sha-256 or scram-sha-512",
                       "[%s] needs a sasl that takes a user and a password", section->title);
    return require(config, section, "user", "it goes with sasl", error) &&
           require(config, section, "password", "it goes with sasl", error);
}

static bool check_kafka(const struct config *config, const struct section *section,
                        const struct endpoint_config *endpoint, GError **error)
{
    if (!require(config, section, "brokers", "add brokers = HOST:PORT, ...", error))
        return false;
    if (!endpoint->topic)
        return fail_at(error, section->place, "add topic = NAME", "[%s] needs topic",
                       section->title);
    if (section->kind == SECTION_DESTINATION && endpoint->topic[1])
        return fail_at(error, place_of(config, section, "topic"), "add a destination for each",
                       "a destination has one topic");
    for (char **topic = endpoint->topic; *topic; topic++) {
        if (!check_pattern(config, section, "topic", *topic, error))
            return false;
    }
    return check_sasl(config, section, endpoint, error);
}

static bool check_amqp(const struct config *config, const struct section *section,
                       const struct endpoint_config *endpoint, GError **error)
{
    return check_scheme(config, section, endpoint->url, "amqp", error) &&
           check_pattern(config, section, "routing_key", endpoint->routing_key, error) &&
           check_pattern(config, section, "exchange", endpoint->exchange, error) &&
           check_pattern(config, section, "queue", endpoint->queue, error) &&
           (section->kind == SECTION_DESTINATION ||
            require(config, section, "queue", "add queue = NAME", error));
}

static bool check_broker(const struct config *config, const struct section *section,
                         const struct endpoint_config *endpoint, GError **error)
{
    const struct broker *broker = broker_for(endpoint);
    bool kafka = endpoint->type == PROTOCOL_KAFKA;
    g_autoptr(GError) cause = nullptr;

    if (!broker)
        return fail_at(error, place_of(config, section, "type"),
                       "install the library's headers, and build Lockstep again",
                       "this Lockstep was built without %s",
                       kafka ? "Kafka (librdkafka)" : "AMQP (rabbitmq-c)");
    if (!(kafka ? check_kafka : check_amqp)(config, section, endpoint, error))
        return false;
    return broker->check(endpoint, &cause) ||
           fail_at(error, place_of(config, section, kafka ? "kafka" : "url"),
                   "see the manual's page on brokers", "%s", cause->message);
}

bool rules_for_endpoint(const struct config *config, const struct section *section, GError **error)
{
    const struct destination_config *destination =
        section->kind == SECTION_DESTINATION ? config_destination(config, section->name) : nullptr;
    const struct endpoint_config *endpoint =
        destination ? &destination->endpoint : &config_source(config, section->name)->endpoint;
    g_autofree char *type = g_strconcat(
        "type = ", setting_find(section->kind, "type")->choices[endpoint->type], nullptr);

    if (!require(config, section, "type", "add type = http, kafka or amqp", error) ||
        !check_restrictions(section, of_both, endpoint->type, type, error) ||
        !check_restrictions(section, destination ? of_destinations : of_sources, endpoint->type,
                            type, error) ||
        !check_transport(config, section, error))
        return false;
    if (endpoint->type != PROTOCOL_HTTP)
        return check_broker(config, section, endpoint, error);
    return !destination || (check_scheme(config, section, endpoint->url, "http", error) &&
                            (!destination->secret ||
                             check_webhook_secret(config, section, destination->secret, error)));
}
