#include "common/engine/bpmn.h"

#include <expat.h>

#define BPMN "http://www.omg.org/spec/BPMN/20100524/MODEL "

struct catcher {
    const char *scope;      /* errors from this element, or from inside it, reach it */
    const char *subprocess; /* the event subprocess that it starts, or NULL */
    const char *error;      /* the id of the error that it takes; NULL for any */
};

struct model {
    GStringChunk *strings;
    GHashTable *parents; /* element id to the id of its process or subprocess */
    GHashTable *codes;   /* error id to its code, or to NULL */
    GArray *catchers;
};

struct open_element {
    const char *id;
    bool is_start;
    const char *attached_to;
};

struct parser {
    struct model *model;
    GArray *open;
};

static const char *attribute(struct model *model, const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2) {
        if (same(attributes[0], name) && *attributes[1])
            return g_string_chunk_insert(model->strings, attributes[1]);
    }
    return nullptr;
}

static const char *without_prefix(const char *reference)
{
    const char *colon = reference ? strchr(reference, ':') : nullptr;

    return colon ? colon + 1 : reference;
}

static struct open_element ancestor(const struct parser *parser, unsigned generations)
{
    if (generations > parser->open->len)
        return (struct open_element){};
    return g_array_index(parser->open, struct open_element, parser->open->len - generations);
}

static void add_catcher(struct parser *parser, const char *error)
{
    struct open_element event = ancestor(parser, 1);
    struct catcher catcher = {event.attached_to, nullptr, without_prefix(error)};

    if (event.is_start) {
        catcher.subprocess = ancestor(parser, 2).id;
        catcher.scope = ancestor(parser, 3).id;
    }
    if (catcher.scope)
        g_array_append_val(parser->model->catchers, catcher);
}

static void on_start(void *arg, const char *name, const char **attributes)
{
    struct parser *parser = arg;
    struct model *model = parser->model;
    struct open_element element = {.is_start = same(name, BPMN "startEvent")};

    if (g_str_has_prefix(name, BPMN) && parser->open->len > 0)
        element.id = attribute(model, attributes, "id");
    /* An id that repeats must not make a circle. */
    if (element.id && !g_hash_table_contains(model->parents, element.id))
        g_hash_table_insert(model->parents, (char *)element.id, (char *)ancestor(parser, 1).id);
    if (same(name, BPMN "boundaryEvent"))
        element.attached_to = without_prefix(attribute(model, attributes, "attachedToRef"));
    if (same(name, BPMN "errorEventDefinition"))
        add_catcher(parser, attribute(model, attributes, "errorRef"));
    if (same(name, BPMN "error") && element.id)
        g_hash_table_insert(model->codes, (char *)element.id,
                            (char *)attribute(model, attributes, "errorCode"));
    g_array_append_val(parser->open, element);
}

static void on_end(void *arg, const char *name)
{
    struct parser *parser = arg;

    g_array_set_size(parser->open, parser->open->len - 1);
}

struct model *model_parse(const char *xml)
{
    struct model *model = g_new(struct model, 1);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct open_element));
    XML_Parser expat = XML_ParserCreateNS("UTF-8", ' ');
    struct parser parser = {model, open};
    bool well_formed;

    model->strings = g_string_chunk_new(1024);
    model->parents = g_hash_table_new(g_str_hash, g_str_equal);
    model->codes = g_hash_table_new(g_str_hash, g_str_equal);
    model->catchers = g_array_new(FALSE, FALSE, sizeof(struct catcher));
    XML_SetUserData(expat, &parser);
    XML_SetElementHandler(expat, on_start, on_end);
    well_formed = XML_Parse(expat, xml, (int)strlen(xml), XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(expat);
    if (well_formed)
        return model;
    model_free(model);
    return nullptr;
}

void model_free(struct model *model)
{
    g_hash_table_unref(model->parents);
    g_hash_table_unref(model->codes);
    g_array_unref(model->catchers);
    g_string_chunk_free(model->strings);
    g_free(model);
}

static bool takes(const struct model *model, const struct catcher *catcher, const char *code)
{
    void *wanted = (char *)catcher->error; /* an error that is not declared is its own code */

    if (catcher->error)
        g_hash_table_lookup_extended(model->codes, catcher->error, nullptr, &wanted);
    return !wanted || same(wanted, code);
}

bool model_catches(const struct model *model, const char *element, const char *code)
{
    const char *child = nullptr;

    for (const char *scope = element; scope; scope = g_hash_table_lookup(model->parents, scope)) {
        for (unsigned i = 0; i < model->catchers->len; i++) {
            const struct catcher *catcher = &g_array_index(model->catchers, struct catcher, i);
            bool from_inside = catcher->subprocess && same(catcher->subprocess, child);

            if (same(catcher->scope, scope) && !from_inside && takes(model, catcher, code))
                return true;
        }
        child = scope;
    }
    return false;
}
