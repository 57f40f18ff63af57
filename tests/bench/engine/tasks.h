/* The user tasks that searches show: at most one an instance, from the moment the benchmark says.
 */
#ifndef BENCH_TASKS_H
#define BENCH_TASKS_H

#include <glib.h>

struct task {
    guint32 instance;
    gint64 created_us;
};

/* Tasks are numbered from the newest; these go from first up to but not including end. */
struct page {
    guint32 first;
    guint32 end;
};

void tasks_show(guint32 first_instance, guint32 last_instance);

/* `since` is a date in ISO 8601, or NULL for all. A limit of 0 is none. */
struct page tasks_find(const char *since, guint32 skip, guint32 limit);
const struct task *tasks_get(guint32 number);

/* As 2025-06-30T12:00:00.000, in UTC. */
char *tasks_format_date(const struct task *task);

#endif
