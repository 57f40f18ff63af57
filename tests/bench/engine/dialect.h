/* What differs between the two engines' APIs: paths, field names and the shapes of replies. */
#ifndef BENCH_DIALECT_H
#define BENCH_DIALECT_H

#include "ledger.h"
#include "query.h"

enum {
    MAX_JOB_TEXT = 2048,
    MAX_PROBES = 3,
    MAX_SEARCHES = 3,
    MAX_COMMANDS = 5
};

/* The jobs of one fetch, numbered from first up to but not including end. */
struct batch {
    guint32 first;
    guint32 end;
    const char *worker;
    gint64 deadline_us;
};

/* What a client asks to see that the engine is there. Any query is ignored. */
struct probe {
    const char *path;
    const char *reply;
};

/* A command's path is the dialect's job_path, the job's id, and this ending. */
struct command {
    const char *ending;
    enum verdict verdict;
};

/* A POST whose JSON body is the query. `parameters` is what follows the path. */
struct search {
    const char *path;
    void (*write)(GString *output, json_object *query, const char *parameters);
};

struct dialect {
    struct probe probes[MAX_PROBES];

    const char *fetch_path;
    const char *count_field;
    const char *worker_field;
    const char *lock_field;
    const char *note_before, *note_after; /* around the text of a variable called note */
    void (*write_jobs)(GString *output, const struct batch *batch);

    const char *job_path;
    guint32 (*parse_job_id)(const char *id);
    struct command commands[MAX_COMMANDS];

    const char *start_path;
    void (*write_instance)(GString *output, guint32 instance);

    struct search searches[MAX_SEARCHES];
};

extern const struct dialect camunda7;
extern const struct dialect camunda8;

#endif
