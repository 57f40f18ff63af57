/* What must hold between settings, once each has been read. */
#pragma once

#include "common/config/source.h"

bool rules_check(const struct config *config, GError **error);

/* The rules of one family of sections. */
typedef bool section_rules(const struct config *config, const struct section *section,
                           GError **error);
section_rules rules_for_endpoint, rules_for_handler, rules_for_reconciler;

/* What they share. */
bool require(const struct config *config, const struct section *section, const char *key,
             const char *hint, GError **error);
struct place place_of(const struct config *config, const struct section *section, const char *key);
bool check_webhook_secret(const struct config *config, const struct section *section,
                          const char *secret, GError **error);
section_rules check_transport;

/* A setting that only some kinds of a section use. It is refused where it would be ignored. */
struct restriction {
    const char *key; /* NULL ends a list */
    unsigned kinds;  /* a bit for each */
};

bool check_restrictions(const struct section *section, const struct restriction *list, int kind,
                        const char *kind_name, GError **error);
