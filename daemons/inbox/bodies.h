/* Reading a request's JSON, and the ids in it. */
#pragma once

#include "daemons/inbox/inbox.h"

/* Places in a broker's record, beside its headers. */
#define RECORD_KEY "@key"
#define RECORD_ID "@id"

enum body_verdict {
    BODY_GOOD,
    BODY_BROKEN,
    BODY_TOO_DEEP
};

/* `text` is moved past a byte order mark. An error quotes nothing of the body. */
enum body_verdict body_parse(const char **text, size_t length, json_object **body, GError **error);

/*
 * The text at a header, a JSON pointer or one of the above. *value is NULL if `place` is, or if
 * nothing is there; false if what is there cannot be an id.
 */
bool body_pick(const struct envelope *envelope, json_object *body, const char *place,
               const char **value, GError **error);

const char *envelope_header(const struct envelope *envelope, const char *name);

bool id_is_valid(const char *text);
