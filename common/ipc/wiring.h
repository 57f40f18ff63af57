/*
 * A child inherits two sockets: its channel to the supervisor, and one on which the supervisor
 * passes it a new connection to its peer whenever either of the two has started.
 */
#pragma once

#include "common/base/base.h"

#define SUPERVISOR_FD 3
#define WIRING_FD 4

bool wiring_send(int wiring, int fd);

/* The descriptor that was passed, or -1. */
int wiring_receive(int wiring);
