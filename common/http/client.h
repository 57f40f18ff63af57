/* HTTP requests on the loop, over kept connections. Redirects are not followed. */
#pragma once

#include "common/config/config.h"

#define LARGEST_REPLY (64 * MIB)

/* How long a destination or a handler may have itself left alone. */
#define LONGEST_RETRY_AFTER HOUR

struct http_header {
    const char *name;
    const char *value; /* NULL leaves it out */
};

struct http_part {
    const char *name;
    const char *filename; /* NULL for a plain field */
    const char *data;
    size_t length;
};

/* The body must last until the reply; the rest is copied. */
struct http_request {
    const char *method;
    const char *url;
    const char *authorization;
    const char *content_type;
    const struct http_header *headers; /* more of them, up to one without a name */
    const char *body;
    const GArray *parts; /* of struct http_part, instead of a body */
    int64_t timeout;

    /* Otherwise libcurl sends it again by itself when a kept connection dies without a reply. */
    bool only_once;
};

struct http_reply {
    enum http_result {
        HTTP_ANSWERED,
        HTTP_NOT_SENT,
        HTTP_UNTRUSTED, /* not sent either: one side's certificate was refused */
        HTTP_NO_REPLY,  /* the server may have acted on it */
        HTTP_TIMED_OUT, /* likewise, and it may still be at work */
        HTTP_TOO_LARGE,
    } result;
    const char *reason;
    long status;
    int64_t retry_after; /* 0 if the server did not say */
    const GString *body;
};

typedef void http_done(void *arg, const struct http_reply *reply);

struct http_client *http_client_new(const struct transport_config *settings);

/* `done` is always called, later. The transfer lasts until then. */
struct transfer *http_send(struct http_client *client, const struct http_request *request,
                           http_done *done, void *arg);

/* Hangs up, and calls `done` at once. */
void http_abandon(struct http_client *client, struct transfer *transfer);
