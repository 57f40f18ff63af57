#include "common/base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define LONGEST_VALUE 512
#define MOST_FIELDS 32

static const char *daemon_name;
static int threshold = LOG_INFO;
static bool to_journal;
static GString *pending, *line;

static bool stderr_is_journal(void)
{
    struct stat status;
    g_autofree char *stream = nullptr;

    if (fstat(STDERR_FILENO, &status) < 0)
        return false;
    stream = g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return same(stream, getenv("JOURNAL_STREAM"));
}

void log_open(const char *daemon)
{
    daemon_name = daemon;
    to_journal = stderr_is_journal();
    pending = g_string_new(nullptr);
    line = g_string_new(nullptr);
}

void log_set_level(int priority)
{
    threshold = priority;
}

bool log_wants(int priority)
{
    return daemon_name && priority <= threshold;
}

static bool is_bare_word(const char *value)
{
    const char *at = value;

    while (*at > ' ' && *at < 0x7f && *at != '"' && *at != '\\' && *at != '=')
        at++;
    return !*at && at > value && at - value <= LONGEST_VALUE;
}

static void append_quoted(const char *value)
{
    g_autofree char *cut = text_cut(value, LONGEST_VALUE);
    g_autoptr(GString) escaped = g_string_new(cut);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_append_c(line, '"');
    text_append_printable(line, escaped->str);
    g_string_append_c(line, '"');
}

static void append_fields(const char *const *fields)
{
    for (; fields[0]; fields += 2) {
        if (!fields[1])
            continue;
        g_string_append_c(line, ' ');
        g_string_append(line, fields[0]);
        g_string_append_c(line, '=');
        if (is_bare_word(fields[1]))
            g_string_append(line, fields[1]);
        else
            append_quoted(fields[1]);
    }
}

static void append_time(void)
{
    static time_t known_second;
    static char prefix[32];
    struct timespec now;
    struct tm parts;

    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != known_second) {
        known_second = now.tv_sec;
        strftime(prefix, sizeof prefix, "%FT%T.", gmtime_r(&now.tv_sec, &parts));
    }
    g_string_append(line, prefix);
    g_string_append(line, NUMBER(1000 + now.tv_nsec / 1000000) + 1); /* three digits */
    g_string_append_c(line, 'Z');
}

static struct iovec journal_field(const char *name, const char *value)
{
    char *field = g_strconcat(name, "=", value, nullptr);

    return (struct iovec){field, strlen(field)};
}

static void send_to_journal(int priority, const char *const *fields)
{
    struct iovec entry[MOST_FIELDS];
    int count = 0;

    entry[count++] = journal_field("MESSAGE", line->str + 1);
    entry[count++] = journal_field("PRIORITY", NUMBER(priority));
    entry[count++] = journal_field("SYSLOG_IDENTIFIER", "lockstep");
    entry[count++] = journal_field("DAEMON", daemon_name);
    for (; fields[0] && count < MOST_FIELDS; fields += 2) {
        g_autofree char *name = g_ascii_strup(fields[0], -1);
        g_autofree char *value = fields[1] ? text_cut(fields[1], LONGEST_VALUE) : nullptr;

        if (value)
            entry[count++] = journal_field(name, value);
    }
    sd_journal_sendv(entry, count);
    while (count--)
        g_free(entry[count].iov_base);
}

void log_fields(int priority, const char *const *fields)
{
    static const char *const levels[] = {
        [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};

    g_string_truncate(line, 0);
    if (to_journal) {
        append_fields(fields);
        send_to_journal(priority, fields);
        return;
    }
    append_time();
    append_fields((const char *const[]){"level", levels[priority], "daemon", daemon_name, nullptr});
    append_fields(fields);
    g_string_append_c(line, '\n');
    /* The daemons share stderr, and only a write within PIPE_BUF is kept whole. */
    if (pending->len + line->len > PIPE_BUF)
        log_flush();
    g_string_append_len(pending, line->str, (gssize)line->len);
}

void log_flush(void)
{
    if (!pending || pending->len == 0)
        return;
    fwrite(pending->str, 1, pending->len, stderr);
    g_string_truncate(pending, 0);
}

void log_fatal(int status, const char *format, ...)
{
    va_list arguments;
    char *message;

    va_start(arguments, format);
    message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (daemon_name)
        log_event(LOG_ERR, "fatal", "reason", message);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    g_free(message);
    log_flush();
    exit(status);
}
