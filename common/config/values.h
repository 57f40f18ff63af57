/* Turning a setting's text into its field, and back into something safe to show. */
#pragma once

#include "common/config/source.h"

/* Stores the entry's value in the struct at `base`. New lists are added to `lists`. */
bool value_store(const struct entry *entry, void *base, GPtrArray *lists, GError **error);

/* The value with every password hidden. */
char *value_show(const struct entry *entry);

/* Splits HOST:PORT or [IPV6]:PORT. The caller frees *host. */
bool value_split_address(const char *text, char **host, uint16_t *port);
