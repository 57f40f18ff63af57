/* What every file needs: GLib, errors as sentences, and the units of time. */
#pragma once

#include "autoconfig.h"

#include <glib.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Every span and instant is in milliseconds unless its name says otherwise. */
#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define MIB (INT64_C(1024) * 1024)

/* Sets *error to a sentence for a person, and is false: "return fail(error, ...)". */
#define fail(error, ...)                                                                           \
    (g_set_error((error), g_quark_from_static_string("lockstep"), 0, __VA_ARGS__), false)

/* Walks a GPtrArray, which may grow meanwhile but holds no NULL. */
#define ARRAY_EACH(item, array)                                                                    \
    for (guint item##_index = 0;                                                                   \
         item##_index < (array)->len && ((item) = (array)->pdata[item##_index]); item##_index++)

static inline bool same(const char *a, const char *b)
{
    return g_strcmp0(a, b) == 0;
}

static inline const char *or_else(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

/* Frees *slot and stores a copy of text there. */
static inline void replace_text(char **slot, const char *text)
{
    char *copy = g_strdup(text);

    g_free(*slot);
    *slot = copy;
}
