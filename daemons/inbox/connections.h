/*
 * Watches each of the server's connections from the outside: their number, the bytes they hold,
 * and the time that a request takes to arrive.
 */
#pragma once

#include "common/base/loop.h"
#include "common/config/config.h"
#include "daemons/inbox/problem.h"

#include <event2/http.h>

/* For evhttp_set_bevcb, with the inbox's settings as the argument. */
struct bufferevent *connection_new(struct event_base *base, void *config);

void connections_use_tls(const struct inbox_config *config);

/* The request has arrived whole, or has been answered. */
void connection_note_request(struct evhttp_request *request);
void connection_note_answer(struct evhttp_request *request);

/* Until the request is answered, fires the timer if the caller hangs up, or talks on. */
void request_watch(struct evhttp_request *request, struct timer *alarm);
bool request_is_abandoned(struct evhttp_request *request);

/* Set while we write. What libevent writes by itself is an error page, which is replaced. */
extern bool connections_writing;

bool connections_idle(void);
