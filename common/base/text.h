/* Making outside text safe to store, send and show. */
#pragma once

#include "common/base/base.h"

/* An integer as text, valid until the end of the enclosing block. */
#define NUMBER(n) text_number((char[24]){}, (n))
const char *text_number(char buffer[24], int64_t number);

/* A valid UTF-8 copy of at most `limit` bytes, cut between characters and then ending in "...". */
char *text_cut(const char *text, size_t limit);

/* Appends text with backslash escapes for all that a terminal or a line reader would act on. */
void text_append_printable(GString *out, const char *text);

/* A library's message on one line: runs of white space become one space. */
char *text_one_line(const char *text);

/* The candidate nearest to a mistyped word, or NULL when none is near. */
const char *text_nearest(const char *word, const GPtrArray *candidates);

/* Past a byte order mark, if there is one. */
const char *text_without_mark(const char *text);

/* The lines that are not blank, without the space around them. */
char **text_lines(const char *text);

/* Each line is words NAME=value, quoted as in a shell, or else one as it stands. NULL if not. */
char **text_assignments(const char *text);

/* Between RFC 3339 and milliseconds since 1970. `utc` is how to spell that zone; 0 if unreadable.
 */
char *time_format(int64_t instant, const char *utc);
int64_t time_parse(const char *text);
