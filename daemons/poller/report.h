/*
 * The requests about a held job: renewals of its lock, then its outcome, until the engine has
 * answered. A job has one request in flight at a time.
 */
#pragma once

#include "daemons/poller/held.h"

void report_begin(struct held *held);
void report_outcome_changed(struct held *held);
void report_relocked(struct held *held, int64_t locked_until);

/* Sends as much as the engine admits. */
void report_pump(struct feed *feed);
