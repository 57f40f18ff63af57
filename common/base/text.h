/* Making outside text safe to store, send and show. */
#pragma once

#include "common/base/base.h"

/* An integer as text, valid until the end of the enclosing block. */
#define NUMBER(n) text_number((char[24]){0}, (n))
const char *text_number(char buffer[24], int64_t number);

/* A valid UTF-8 copy of at most `limit` bytes, cut between characters and then ending in "...". */
char *text_cut(const char *text, size_t limit);

/* Appends text with backslash escapes for all that a terminal or a line reader would act on. */
void text_append_printable(GString *out, const char *text);

/* A library's message on one line: runs of white space become one space. */
char *text_one_line(const char *text);

/* The candidate nearest to a mistyped word, or NULL when none is near. */
const char *text_nearest(const char *word, const GPtrArray *candidates);
