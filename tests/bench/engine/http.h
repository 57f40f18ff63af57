/* The least HTTP/1.1 that the measured clients need, on one epoll loop: kept-alive loopback
 * connections, bodies with a Content-Length, one request at a time on each connection. */
#ifndef BENCH_HTTP_H
#define BENCH_HTTP_H

#include <glib.h>

struct request {
    const char *method;
    const char *path;
    const char *body;
};

struct reply {
    int status;
    GString *body;
    bool idle; /* A long poll that found nothing: held for a while, so that no client spins. */
};

typedef void http_handler(const struct request *request, struct reply *reply);

/* How long an idle reply is held. Call it before the first of them. */
void http_hold_polls(int delay_ms);

/* Prints the port it listens on, then serves for ever. Each reply leaves delay_ms late. */
G_NORETURN void http_serve(http_handler *handler, int delay_ms);

#endif
