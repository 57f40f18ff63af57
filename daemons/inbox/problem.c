#include "daemons/inbox/problem.h"

const char *status_title(int status)
{
    static const struct {
        int status;
        const char *title;
    } titles[] = {
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {422, "Unprocessable Content"},
        {500, "Internal Server Error"},
        {503, "Service Unavailable"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++) {
        if (titles[i].status == status)
            return titles[i].title;
    }
    return "Refused";
}

json_object *problem_new(int status, const char *detail, json_object *more)
{
    json_object *problem = more ? more : json_object_new_object();

    json_set_string(problem, "type", "about:blank");
    json_set_string(problem, "title", status_title(status));
    json_set_integer(problem, "status", status);
    json_set_string(problem, "detail", detail);
    return problem;
}
