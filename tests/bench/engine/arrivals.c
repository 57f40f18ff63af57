#include "arrivals.h"

#include <stdlib.h>
#include <string.h>

static struct {
    guint32 count;
    guint32 overtaken; /* Came straight after a later order. */
    guint64 order_sum;
    guint64 last_order;
    gint64 last_at_us;
} arrivals;

guint32 arrivals_count(const char *body)
{
    static const char prefix[] = "\"order-";
    const char *name = strstr(body, prefix);
    guint64 order = name ? strtoull(name + strlen(prefix), nullptr, 10) : 0;

    arrivals.last_at_us = g_get_monotonic_time();
    arrivals.overtaken += order < arrivals.last_order;
    arrivals.last_order = order;
    arrivals.order_sum += order;
    return ++arrivals.count;
}

void arrivals_write_json(GString *output)
{
    g_string_printf(output,
                    "{\"count\":%u,\"order_sum\":%" G_GUINT64_FORMAT
                    ",\"overtaken\":%u,\"last_at\":%.6f}",
                    arrivals.count, arrivals.order_sum, arrivals.overtaken,
                    (double)arrivals.last_at_us / G_USEC_PER_SEC);
}
