/* Reads what a search asks for. */
#ifndef BENCH_QUERY_H
#define BENCH_QUERY_H

#include <glib.h>
#include <json.h>

/* These take a JSON pointer, and give NULL or 0 for what is not there. */
const char *query_text(json_object *query, const char *pointer);
guint32 query_number(json_object *query, const char *pointer);

/* Appends `before`, the id and `after` for each id of an array, with commas between. */
void query_echo_ids(GString *output, json_object *query, const char *pointer, const char *before,
                    const char *after);

#endif
