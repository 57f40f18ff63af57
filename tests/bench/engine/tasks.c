#include "tasks.h"

#include <err.h>
#include <stdlib.h>

enum {
    MAX_TASKS = 100000
};

static struct task tasks[MAX_TASKS];
static guint32 count;

void tasks_show(guint32 first_instance, guint32 last_instance)
{
    gint64 now = g_get_real_time();

    for (guint32 instance = first_instance; instance <= last_instance; instance++) {
        if (count == MAX_TASKS)
            errx(EXIT_FAILURE, "more than %d user tasks", MAX_TASKS);
        tasks[count++] = (struct task){instance, now};
    }
}

static gint64 parse_date(const char *text)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(text, nullptr);

    if (!date)
        errx(EXIT_FAILURE, "%s is not a date", text);
    return g_date_time_to_unix(date) * G_USEC_PER_SEC + g_date_time_get_microsecond(date);
}

struct page tasks_find(const char *since, guint32 skip, guint32 limit)
{
    gint64 since_us = since ? parse_date(since) : 0;
    guint32 found = 0;

    while (found < count && tasks_get(found)->created_us >= since_us)
        found++;
    return (struct page){MIN(skip, found), limit ? MIN(skip + limit, found) : found};
}

const struct task *tasks_get(guint32 number)
{
    return &tasks[count - 1 - number];
}

char *tasks_format_date(const struct task *task)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(task->created_us / G_USEC_PER_SEC);
    g_autofree char *seconds = g_date_time_format(date, "%Y-%m-%dT%H:%M:%S");

    return g_strdup_printf("%s.%03d", seconds, (int)(task->created_us % G_USEC_PER_SEC / 1000));
}
