/* The sums of the children's counters, and the text that Prometheus reads. */
#pragma once

#include "common/child/metrics.h"

/* Takes a report's {series: rise}. */
void exposition_add(json_object *rises);

/* For the supervisor's own counters. */
void exposition_count(enum metric metric, const char *label, double amount);

/* Over all series of a counter. */
double exposition_total(enum metric metric);

/* Gauges are read from the status. */
char *exposition_render(json_object *status);
