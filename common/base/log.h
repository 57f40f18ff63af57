/*
 * One line per event, as key=value fields on stderr, or as journal fields when stderr is the
 * journal. Values are escaped and cut, so outside text cannot forge or flood a line.
 */
#pragma once

#include "common/base/text.h"

#include <syslog.h>

/* Until this is called, as in lockstepctl, events are dropped. */
void log_open(const char *daemon);
void log_set_level(int priority);
bool log_wants(int priority);

/* After the event's name come pairs of key and value; a pair with a NULL value is left out. */
#define log_event(priority, ...)                                                                   \
    do {                                                                                           \
        if (log_wants(priority))                                                                   \
            log_fields((priority), (const char *const[]){"event", __VA_ARGS__, nullptr});          \
    } while (0)
void log_fields(int priority, const char *const *fields);

/* Lines are gathered and written together; the loop calls this before it waits. */
void log_flush(void);

[[noreturn]] G_GNUC_PRINTF(2, 3) void log_fatal(int status, const char *format, ...);
