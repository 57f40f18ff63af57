/* Printing for people and for scripts. Text from outside never reaches the terminal raw. */
#pragma once

#include "common/base/json.h"

void output_json(json_object *value);

G_GNUC_PRINTF(1, 2) void output_line(const char *format, ...);

/* To stderr; it may have several lines. */
void output_error(const char *message);

/* These members of an array of objects, aligned under a heading. `columns` ends with NULL. */
void output_table(json_object *rows, const char *const *columns);

/* As JSON, whole, or as such a table. */
void output_rows(json_object *rows, bool as_json, const char *const *columns);
