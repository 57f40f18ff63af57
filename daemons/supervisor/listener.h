/* What the supervisor's listening sockets share. */
#pragma once

#include <event2/listener.h>

/* Out of descriptors, accept() fails at once, again and again: wait a second instead. */
void listener_rest_on_error(struct evconnlistener *listener);
