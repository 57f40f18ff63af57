/* A handler that costs almost nothing: it completes every job, as a program for `exec` or, given
 * "http", as a service that prints its port. */
#include "../engine/http.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_result(GString *result, const char *job)
{
    static const char field[] = "\"taskId\":\"";
    const char *id = strstr(job, field);

    if (!id)
        errx(EXIT_FAILURE, "a job has no taskId");
    id += strlen(field);
    g_string_printf(result, "{%s%.*s\",\"status\":\"COMPLETED\",\"variables\":{}}\n", field,
                    (int)strcspn(id, "\""), id);
}

static void answer(const struct request *request, struct reply *reply)
{
    reply->status = 200;
    write_result(reply->body, request->body);
}

int main(int argc, char **argv)
{
    g_autoptr(GString) result = g_string_new(nullptr);
    g_autofree char *line = nullptr;
    size_t size = 0;

    if (argc == 2 && strcmp(argv[1], "http") == 0)
        http_serve(answer, 0);
    while (getline(&line, &size, stdin) > 0) {
        write_result(result, line);
        if (fputs(result->str, stdout) == EOF || fflush(stdout) == EOF)
            err(EXIT_FAILURE, "stdout");
    }
    return EXIT_SUCCESS;
}
