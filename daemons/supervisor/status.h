/* The one picture of the whole service, for lockstepctl, the admin listener and systemd. */
#pragma once

#include "common/base/json.h"

typedef void status_done(void *arg, json_object *status);

void status_init(void);

/* Asks the children first. One that does not answer soon shows as it was last seen. */
void status_request(status_done *done, void *arg);

/* To be called after each report. */
void status_note_report(void);

/* Whether a request is open, so that reports must stay detailed. */
bool status_awaited(void);

/* A line for `systemctl status`. */
char *status_summary(void);
