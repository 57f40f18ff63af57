/* Counts the starts and events that an outbox sends. Each names an order, as "order-N". */
#ifndef BENCH_ARRIVALS_H
#define BENCH_ARRIVALS_H

#include <glib.h>

/* Returns how many have arrived, this one included. */
guint32 arrivals_count(const char *body);
void arrivals_write_json(GString *output);

#endif
