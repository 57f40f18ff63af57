/* A trace for the terminal, where the end is read first. */
#include "common/base/text.h"
#include "daemons/ctl/output.h"
#include "daemons/ctl/trace.h"

#include <stdio.h>

static void print_heading(json_object *trace)
{
    json_object *other;

    if (same(json_string(trace, "id"), json_string(trace, "business_id")))
        output_line("%s", json_string(trace, "business_id"));
    else
        output_line("%s, found by the %s id %s", json_string(trace, "business_id"),
                    json_string(trace, "found_as"), json_string(trace, "id"));
    JSON_EACH (other, json_member(trace, "also"))
        output_line("It is also a%s %s id of %s.",
                    strchr("aeiou", *json_string(other, "found_as")) ? "n" : "",
                    json_string(other, "found_as"), json_string(other, "business_id"));
}

static void print_timeline(json_object *timeline)
{
    json_object *entry;

    if (json_length(timeline) == 0)
        return;
    JSON_EACH (entry, timeline) {
        json_set_string(entry, "time (utc)", json_string(entry, "time"));
        json_set_string(entry, "what", json_string(entry, "summary"));
    }
    putchar('\n');
    output_table(timeline, (const char *[]){"time (utc)", "lane", "what", nullptr});
}

void trace_print_text(json_object *trace)
{
    json_object *item, *line;

    print_heading(trace);
    print_timeline(json_member(trace, "timeline"));
    JSON_EACH (line, json_member(trace, "limits")) {
        putchar('\n');
        output_line("%s", json_object_get_string(line));
    }
    puts("\nNow");
    JSON_EACH (item, json_member(trace, "now")) {
        output_line("  %s", json_string(item, "summary"));
        JSON_EACH (line, json_member(item, "waits"))
            output_line("    %s", json_string(line, "summary"));
    }
    puts("\nWhy");
    JSON_EACH (item, json_member(trace, "diagnoses")) {
        output_line("  %s", json_string(item, "why"));
        JSON_EACH (line, json_member(item, "help"))
            output_line("    > %s", json_object_get_string(line));
    }
}
