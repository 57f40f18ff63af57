/*
 * Fetches jobs against the executor's credits. Busy topics take turns with fetches that do not
 * wait and that reserve their credits. Idle ones wait in long polls, which reserve nothing and
 * ask for two jobs: getting both is the sign of a backlog.
 */
#pragma once

#include "daemons/poller/feed.h"

void fetch_pump(struct feed *feed);

/* Fetches once after this delay. Camunda 7 wakes no poll when a job's backoff ends. */
void fetch_look_after(struct topic *topic, int64_t delay);
