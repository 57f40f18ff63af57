#include "daemons/ctl/job_types.h"

#include <expat.h>

#define PROCESS "http://www.omg.org/spec/BPMN/20100524/MODEL process"
#define ZEEBE "http://camunda.org/schema/zeebe/1.0 "

struct reader {
    const char *process;
    bool inside; /* a file may hold several processes */
    json_object *types;
};

static bool names_type(const char *element, const char *attribute)
{
    static const char *const zeebe_jobs[] = {ZEEBE "taskDefinition", ZEEBE "executionListener",
                                             ZEEBE "taskListener", nullptr};

    /* The forks of Camunda 7 each have a namespace of their own. */
    return g_str_has_suffix(attribute, " topic") ||
           (same(attribute, "type") && g_strv_contains(zeebe_jobs, element));
}

static void add_type(json_object *types, const char *name)
{
    json_object *type;

    JSON_EACH (type, types) {
        if (same(json_object_get_string(type), name))
            return;
    }
    json_object_array_add(types, json_object_new_string(name));
}

static void on_start(void *arg, const char *element, const char **attributes)
{
    struct reader *reader = arg;

    for (; *attributes; attributes += 2) {
        if (same(element, PROCESS) && same(attributes[0], "id"))
            reader->inside = same(attributes[1], reader->process);
        else if (reader->inside && names_type(element, attributes[0]))
            add_type(reader->types, attributes[1]);
    }
}

json_object *job_types_read(const char *xml, const char *process)
{
    struct reader reader = {process, false, json_object_new_array()};
    XML_Parser expat = XML_ParserCreateNS("UTF-8", ' ');

    XML_SetUserData(expat, &reader);
    XML_SetStartElementHandler(expat, on_start);
    if (XML_Parse(expat, xml, (int)strlen(xml), XML_TRUE) != XML_STATUS_OK)
        g_clear_pointer(&reader.types, json_object_put);
    XML_ParserFree(expat);
    return reader.types;
}
