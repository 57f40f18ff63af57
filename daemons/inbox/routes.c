#include "daemons/inbox/routes.h"

static const struct route {
    const char *prefix;
    enum evhttp_cmd_type method;
    const char *allow;
    void (*receive)(struct evhttp_request *request, const char *name);
} routes[] = {
    {"/events/", EVHTTP_REQ_POST, "POST", events_receive},
    {"/commands/", EVHTTP_REQ_POST, "POST", commands_receive},
    {"/waits/", EVHTTP_REQ_GET, "GET", waits_receive},
};

static bool allow_origin(struct evhttp_request *request)
{
    const char *const *allowed = (const char *const *)inbox.config->inbox.allow_origin;
    const char *origin = request_header(request, "Origin");

    request_add_header(request, "Vary", allowed ? "Origin" : nullptr);
    if (!origin || !allowed || !(g_strv_contains(allowed, origin) || g_strv_contains(allowed, "*")))
        return false;
    request_add_header(request, "Access-Control-Allow-Origin", origin);
    request_add_header(request, "Access-Control-Expose-Headers", "Location, Retry-After");
    return true;
}

static void answer_preflight(struct evhttp_request *request, const struct route *route)
{
    request_add_header(request, "Access-Control-Allow-Methods", route->allow);
    request_add_header(request, "Access-Control-Allow-Headers",
                       "Authorization, Content-Type, Idempotency-Key, Prefer, Last-Event-ID, "
                       "traceparent, tracestate");
    request_add_header(request, "Access-Control-Max-Age", "600");
    respond_json(request, 204, nullptr);
}

static void follow(struct evhttp_request *request, const struct route *route, const char *rest,
                   bool cross_origin)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    g_autofree char *name = g_uri_unescape_string(rest, nullptr);

    if (method == route->method) {
        route->receive(request, or_else(name, ""));
    } else if (method == EVHTTP_REQ_OPTIONS && cross_origin) {
        answer_preflight(request, route);
    } else {
        request_add_header(request, "Allow", route->allow);
        respond_problem(request, 405, "this route does not take that method");
    }
}

void routes_handle(struct evhttp_request *request)
{
    const char *path = or_else(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)), "");
    bool cross_origin = allow_origin(request);

    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (g_str_has_prefix(path, route->prefix)) {
            follow(request, route, path + strlen(route->prefix), cross_origin);
            return;
        }
    }
    respond_problem(request, 404, "the routes are /events/SOURCE, /commands/NAME and /waits/TOKEN");
}
