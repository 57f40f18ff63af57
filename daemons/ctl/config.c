/* lockstepctl config */
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"

#include <stdio.h>

static void print_section(const char *title, json_object *values)
{
    output_line("[%s]", title);
    json_object_object_foreach (values, key, value)
        output_line("%s = %s", key, json_object_get_string(value));
}

bool command_config(const struct invocation *invocation, GError **error)
{
    g_autoptr(json_object) settings = config_describe(invocation->config);
    const char *gap = "";

    if (invocation->json) {
        output_json(settings);
        return true;
    }
    json_object_object_foreach (settings, title, values) {
        fputs(gap, stdout);
        gap = "\n";
        print_section(title, values);
    }
    return true;
}
