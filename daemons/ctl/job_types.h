/* The job types that a BPMN model of either dialect calls for. */
#pragma once

#include "common/base/json.h"

/* Each once, in the model's order. NULL if the text is not well-formed XML. */
json_object *job_types_read(const char *xml, const char *process);
