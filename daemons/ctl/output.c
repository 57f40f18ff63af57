#include "daemons/ctl/output.h"

#include "common/base/text.h"

#include <stdio.h>

#define WIDEST_CELL 300

void output_json(json_object *value)
{
    puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                   JSON_C_TO_STRING_NOSLASHESCAPE));
}

void output_line(const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    g_autofree char *text = nullptr;
    va_list arguments;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_append_printable(line, text);
    puts(line->str);
}

void output_error(const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    g_autoptr(GString) text = g_string_new("lockstepctl: ");

    for (char **line = lines; *line; line++) {
        text_append_printable(text, *line);
        g_string_append_c(text, '\n');
    }
    fflush(stdout);
    fputs(text->str, stderr);
}

static char *cell_text(json_object *value)
{
    g_autofree char *cut = text_cut(or_else(json_object_get_string(value), "-"), WIDEST_CELL);
    GString *text = g_string_new(nullptr);

    text_append_printable(text, cut);
    return g_string_free(text, FALSE);
}

void output_table(json_object *rows, const char *const *columns)
{
    unsigned count = g_strv_length((char **)columns);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autofree long *widths = g_new0(long, count);
    g_autoptr(GString) line = g_string_new(nullptr);
    json_object *row;

    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(cells, g_ascii_strup(columns[i], -1));
    JSON_EACH (row, rows) {
        for (unsigned i = 0; i < count; i++)
            g_ptr_array_add(cells, cell_text(json_member(row, columns[i])));
    }
    for (unsigned i = 0; count && i < cells->len; i++)
        widths[i % count] = MAX(widths[i % count], g_utf8_strlen(cells->pdata[i], -1));
    for (unsigned i = 0; count && i < cells->len; i++) {
        long padding = widths[i % count] - g_utf8_strlen(cells->pdata[i], -1) + 2;

        g_string_append_printf(line, "%s%*s", (char *)cells->pdata[i], (int)padding, "");
        if (i % count == count - 1) {
            puts(g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
}

void output_rows(json_object *rows, bool as_json, const char *const *columns)
{
    if (as_json)
        output_json(rows);
    else
        output_table(rows, columns);
}
