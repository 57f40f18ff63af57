#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ELLIPSIS "..."
#define LONGEST_WORD 63

const char *text_number(char buffer[24], int64_t number)
{
    snprintf(buffer, 24, "%" PRId64, number);
    return buffer;
}

char *text_cut(const char *text, size_t limit)
{
    char *copy = g_utf8_make_valid(text, (gssize)strnlen(text, limit + 4));

    if (strlen(copy) > limit) {
        char *end = g_utf8_find_prev_char(copy, copy + limit - strlen(ELLIPSIS) + 1);

        memcpy(end, ELLIPSIS, sizeof ELLIPSIS);
    }
    return copy;
}

void text_append_printable(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (character == '\n')
            g_string_append(out, "\\n");
        else if (g_unichar_isprint(character) && character != 0x2028 && character != 0x2029)
            g_string_append_unichar(out, character);
        else
            g_string_append_printf(out, "\\u%04x", character);
    }
}

char *text_one_line(const char *text)
{
    GString *line = g_string_new(nullptr);

    for (const char *at = text; *at; at++) {
        if (!g_ascii_isspace(*at))
            g_string_append_c(line, *at);
        else if (!g_ascii_isspace(at[1]))
            g_string_append_c(line, ' ');
    }
    return g_strstrip(g_string_free(line, FALSE));
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_WORD + 1];
    size_t length = strnlen(b, LONGEST_WORD);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (a[i] != b[j - 1]);

            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const GPtrArray *candidates)
{
    const char *candidate, *nearest = nullptr;
    size_t least = 3;

    ARRAY_EACH (candidate, candidates) {
        size_t distance = edit_distance(word, candidate);

        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

const char *text_without_mark(const char *text)
{
    return text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

char **text_lines(const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    GPtrArray *kept = g_ptr_array_new();

    for (char **line = lines; *line; line++) {
        if (*g_strstrip(*line))
            g_ptr_array_add(kept, g_strdup(*line));
    }
    g_ptr_array_add(kept, nullptr);
    return (char **)g_ptr_array_free(kept, FALSE);
}

char *time_format(int64_t instant, const char *utc)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(instant / SECOND);
    g_autofree char *seconds = g_date_time_format(time, "%FT%T");

    return g_strdup_printf("%s.%03d%s", seconds, (int)(instant % SECOND), utc);
}

int64_t time_parse(const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, nullptr) : nullptr;

    return time ? g_date_time_to_unix(time) * SECOND + g_date_time_get_microsecond(time) / 1000 : 0;
}

static bool are_assignments(char **words)
{
    while (*words && g_regex_match_simple("\\A[A-Za-z_]\\w*=", *words, G_REGEX_RAW, 0))
        words++;
    return !*words;
}

/* A # after a space, and outside quotes. */
static bool has_comment(const char *line)
{
    return g_regex_match_simple("\\A([^\"']|\"[^\"]*\"|'[^']*')*? #", line, G_REGEX_RAW, 0);
}

char **text_assignments(const char *text)
{
    g_auto(GStrv) lines = text_lines(text);
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();

    if (!are_assignments(lines))
        return nullptr;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = nullptr;
        bool splits = !has_comment(*line) && g_shell_parse_argv(*line, nullptr, &words, nullptr) &&
                      are_assignments(words);

        if (!splits)
            g_strv_builder_add(all, *line);
        for (char **word = words; splits && *word; word++)
            g_strv_builder_add(all, *word);
    }
    return g_strv_builder_end(all);
}
