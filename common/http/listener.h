/* What all listening sockets share. */
#pragma once

#include "common/base/base.h"

#include <event2/listener.h>

/* Binds HOST:PORT, which the named setting gave. For a NULL address, *fd is -1. */
bool listener_open(const char *address, const char *setting, int *fd, GError **error);

/* Out of descriptors, accept() fails at once, again and again: wait a second instead. */
void listener_rest_on_error(struct evconnlistener *listener);

/* For one that is switched off or freed, which the end of a rest must not switch on. */
void listener_forget_rest(struct evconnlistener *listener);
