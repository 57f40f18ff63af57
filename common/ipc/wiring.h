/*
 * A child inherits two sockets: its channel to the supervisor, and one on which the supervisor
 * passes it a new connection to a peer whenever either of the two has started. The inbox also
 * inherits its listening socket.
 */
#pragma once

#include "common/base/base.h"
#include "common/base/role.h"

#define SUPERVISOR_FD 3
#define WIRING_FD 4
#define LISTENER_FD 5

bool wiring_send(int wiring, int fd, enum role peer);

/* The descriptor that was passed, or -1. */
int wiring_receive(int wiring, enum role *peer);
