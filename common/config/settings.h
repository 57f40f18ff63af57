/* Each section and setting, declared once, for parsing, checking, display and the children. */
#pragma once

#include "common/config/config.h"

enum section_kind {
    SECTION_LOCKSTEP,
    SECTION_DATABASE,
    SECTION_ENGINE,
    SECTION_JOBS,
    SECTION_JOB,
    SECTION_HANDLER,
    SECTION_OUTBOX,
    SECTION_DESTINATION,
    SECTION_INBOX,
    SECTION_SOURCE,
    SECTION_COMMAND,
    SECTION_RECONCILER,
    SECTION_PROCESS,
    SECTION_CHECK,
    SECTION_KINDS,
};

enum value_type {
    VALUE_TEXT,
    VALUE_NAME,
    VALUE_SECRET,     /* may also be given as KEY_file */
    VALUE_PROPERTIES, /* a secret, gathered from the lines KEY.NAME = value */
    VALUE_CONNINFO,
    VALUE_URL, /* http or https, or one of the choices */
    VALUE_PATH,
    VALUE_FILE, /* a path that must be readable */
    VALUE_ADDRESS,
    VALUE_LIST,
    VALUE_CHOICE,
    VALUE_FLAG,
    VALUE_COUNT,
    VALUE_DURATION,
    VALUE_ON_ILLEGAL,
};

/* Who is told a setting. */
#define SUPERVISOR 0u
#define POLLER (1u << ROLE_POLLER)
#define EXECUTOR (1u << ROLE_EXECUTOR)
#define OUTBOX (1u << ROLE_OUTBOX)
#define WORKERS (POLLER | EXECUTOR)
#define INBOX (1u << ROLE_INBOX)
#define RECONCILER (1u << ROLE_RECONCILER)
#define ENGINE_USERS (POLLER | OUTBOX | RECONCILER)
#define DATABASE_USERS (EXECUTOR | OUTBOX | INBOX | RECONCILER)
#define ALL (POLLER | DATABASE_USERS)

struct setting {
    const char *key;
    size_t offset;
    enum value_type type;
    unsigned roles; /* a bit for each child that is told */
    const char *fallback;
    int64_t least, most;
    const char *const *choices;
    bool several; /* for a secret: its file may hold one on each line */
};

struct section_type {
    const char *word;
    const struct setting *settings; /* ends with a NULL key */
    enum {
        NEVER_NAMED,
        MAYBE_NAMED,
        ALWAYS_NAMED
    } naming;
};

extern const struct setting reconciler_settings[], process_settings[], check_settings[];
extern const struct section_type section_types[SECTION_KINDS];

const struct setting *setting_find(enum section_kind kind, const char *key);
bool setting_is_secret(const struct setting *setting);
