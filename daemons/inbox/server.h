/* libevent's HTTP server, with the limits that it lacks, and with every error as problem+json. */
#pragma once

#include "common/config/config.h"

#include <event2/http.h>

typedef void request_handler(struct evhttp_request *request);

/* Serves the listening socket. The handler must answer each request, now or later. */
void server_start(int fd, const struct inbox_config *config, request_handler *handler);

/* It begins switched off. While it is off, each answer closes its connection. */
void server_accept(bool on);

/* Whether no request is being received, handled or answered. */
bool server_is_idle(void);

const char *request_header(struct evhttp_request *request, const char *name);
void request_add_header(struct evhttp_request *request, const char *name, const char *value);

/* The body's bytes, with a NUL after them, until the request is answered. */
const char *request_body(struct evhttp_request *request, size_t *length);

/* Frees the body and the headers of a request that is going to wait. */
void request_shed(struct evhttp_request *request);

/* Each of these ends the request. `body` may be NULL. */
void respond_json(struct evhttp_request *request, int status, const char *body);
void respond_problem(struct evhttp_request *request, int status, const char *detail);

/* With more members; `more` is taken over. */
void respond_problem_with(struct evhttp_request *request, int status, const char *detail,
                          json_object *more);

/* Server-sent events. A NULL name sends a comment, which keeps proxies from closing the stream. */
void stream_begin(struct evhttp_request *request);
void stream_send(struct evhttp_request *request, const char *name, const char *data);
void stream_end(struct evhttp_request *request);
