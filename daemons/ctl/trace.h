/* Two ways to show what lockstep.trace returns. */
#pragma once

#include "common/base/json.h"

void trace_print_text(json_object *trace);
void trace_print_page(json_object *trace);
