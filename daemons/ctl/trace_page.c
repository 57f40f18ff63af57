/* A trace as one page. It has no script and loads nothing, and all text passes through put(). */
#include "common/base/text.h"
#include "daemons/ctl/trace.h"

#include <stdio.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; --page: #fff; --ink: #1c2330; --dim: #5b6576;\n"
    "  --rule: #dde1e8; --lane: #f5f6f9; --application: #7048c6; --database: #1d68c4;\n"
    "  --engine: #0f7b6c; --problem: #c0272d; --waiting: #a36200; --note: #5b6576; }\n"
    "@media (prefers-color-scheme: dark) { :root { --page: #14181f; --ink: #e4e8ef;\n"
    "  --dim: #9aa5b5; --rule: #303846; --lane: #1b212b; --application: #b79cff;\n"
    "  --database: #7db4ff; --engine: #58d0bd; --problem: #ff8b8b; --waiting: #f2b85b;\n"
    "  --note: #9aa5b5; } }\n"
    "body { margin: 0 auto; padding: 20px 28px; max-width: 1180px; background: var(--page);\n"
    "  color: var(--ink); font: 14px/1.4 system-ui, sans-serif; overflow-wrap: anywhere; }\n"
    "h1 { margin: 0; font-size: 24px; }\n"
    "h2 { margin: 18px 0 6px; font-size: 15px; }\n"
    "p, ul { margin: 2px 0; }\n"
    "header p, time, .limit { color: var(--dim); }\n"
    "main { display: grid; gap: 0 28px; grid-template-columns: 2fr 3fr; }\n"
    "main > :last-child { grid-column: 1 / -1; }\n"
    "@media (max-width: 760px) { main { display: block; } #timeline { overflow-x: auto; } }\n"
    "code { display: block; margin-top: 4px; padding: 4px 8px; border-radius: 4px;\n"
    "  background: var(--lane); font-size: 12px; user-select: all; }\n"
    ".card { margin: 0 0 6px; padding: 5px 10px; border: 1px solid var(--rule);\n"
    "  border-left: 4px solid var(--mark); border-radius: 4px; background: var(--page); }\n"
    "table { width: 100%; min-width: 700px; border-spacing: 6px 0; table-layout: fixed;\n"
    "  font-size: 13px; }\n"
    "thead th { position: sticky; top: 0; padding: 6px; background: var(--lane);\n"
    "  color: var(--mark); text-align: left; text-transform: capitalize; }\n"
    "thead th:first-child { width: 13em; background: var(--page); text-transform: none; }\n"
    "tbody th { padding: 6px; font-weight: normal; text-align: right; vertical-align: top;\n"
    "  font-variant-numeric: tabular-nums; white-space: nowrap; }\n"
    "td { padding: 0 6px; background: var(--lane); }\n"
    ".application { --mark: var(--application); } .database { --mark: var(--database); }\n"
    ".engine { --mark: var(--engine); } .note { --mark: var(--note); }\n"
    ".waiting { --mark: var(--waiting); }\n"
    ".problem { --mark: var(--problem); border-color: var(--problem); }\n"
    "</style>\n";

static const char *const lanes[] = {"application", "database", "engine"};

static void put(const char *before, const char *text, const char *after)
{
    g_autoptr(GString) printable = g_string_new(nullptr);
    g_autofree char *escaped = nullptr;

    text_append_printable(printable, or_else(text, ""));
    escaped = g_markup_escape_text(printable->str, -1);
    printf("%s%s%s", before, escaped, after);
}

static void put_header(json_object *trace)
{
    json_object *other;

    put("<title>Trace of ", json_string(trace, "business_id"), "</title>\n");
    put("<header>\n<h1>", json_string(trace, "business_id"), "</h1>\n");
    put("<p>Traced at ", json_string(trace, "time"), " UTC");
    put(" by the ", json_string(trace, "found_as"), " id ");
    put("", json_string(trace, "id"), "</p>\n");
    JSON_EACH (other, json_member(trace, "also")) {
        put("<p>It is also among the ", json_string(other, "found_as"), " ids of ");
        put("", json_string(other, "business_id"), "</p>\n");
    }
    puts("</header>");
}

static void put_now(json_object *now)
{
    json_object *item, *wait;

    puts("<section id=\"now\">\n<h2>Now</h2>");
    JSON_EACH (item, now) {
        put("<div class=\"card ", json_string(item, "lane"), "\">");
        put("<p>", json_string(item, "summary"), "</p><ul>");
        JSON_EACH (wait, json_member(item, "waits"))
            put("<li>", json_string(wait, "summary"), "</li>");
        puts("</ul></div>");
    }
    puts("</section>");
}

/* They come with the weightiest last. */
static void put_diagnoses(json_object *diagnoses)
{
    puts("<section id=\"why\">\n<h2>Why</h2>");
    for (size_t i = json_length(diagnoses); i > 0; i--) {
        json_object *diagnosis = json_item(diagnoses, i - 1), *command;

        put("<div class=\"card ", json_string(diagnosis, "weight"), "\">");
        put("<p>", json_string(diagnosis, "why"), "</p>");
        JSON_EACH (command, json_member(diagnosis, "help"))
            put("<code>", json_object_get_string(command), "</code>");
        puts("</div>");
    }
    puts("</section>");
}

/* The date is shown where it changes. */
static void put_entry(json_object *entry, const char *earlier)
{
    static const size_t date_length = sizeof "2000-01-01 " - 1;
    const char *time = json_string(entry, "time");

    put("<tr><th scope=\"row\"><time>",
        strncmp(time, earlier, date_length) == 0 ? time + date_length : time, "</time></th>");
    for (size_t i = 0; i < G_N_ELEMENTS(lanes); i++) {
        printf("<td class=\"%s\">", lanes[i]);
        if (same(json_string(entry, "lane"), lanes[i]))
            put(json_flag(entry, "trouble") ? "<div class=\"card problem\">"
                                            : "<div class=\"card\">",
                json_string(entry, "summary"), "</div>");
        fputs("</td>", stdout);
    }
    puts("</tr>");
}

static void put_timeline(json_object *trace)
{
    const char *earlier = "";
    json_object *item;

    puts("<section id=\"timeline\">\n<h2>What happened</h2>");
    JSON_EACH (item, json_member(trace, "limits"))
        put("<p class=\"limit\">", json_object_get_string(item), "</p>\n");
    fputs("<table>\n<thead><tr><th scope=\"col\">UTC</th>", stdout);
    for (size_t i = 0; i < G_N_ELEMENTS(lanes); i++)
        printf("<th scope=\"col\" class=\"%s\">%s</th>", lanes[i], lanes[i]);
    puts("</tr></thead>\n<tbody>");
    JSON_EACH (item, json_member(trace, "timeline")) {
        put_entry(item, earlier);
        earlier = json_string(item, "time");
    }
    puts("</tbody>\n</table>\n</section>");
}

void trace_print_page(json_object *trace)
{
    fputs(head, stdout);
    put_header(trace);
    puts("<main>");
    put_now(json_member(trace, "now"));
    put_diagnoses(json_member(trace, "diagnoses"));
    put_timeline(trace);
    puts("</main>\n</html>");
}
