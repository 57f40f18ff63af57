/* As much of a BPMN model as it takes to know whether an error would be caught. */
#pragma once

#include "common/base/base.h"

struct model;

/* NULL if the text, in UTF-8, is not well-formed XML. */
struct model *model_parse(const char *xml);
void model_free(struct model *model);

/* Whether an error with this code, thrown at this element, is caught within the model. */
bool model_catches(const struct model *model, const char *element, const char *code);
