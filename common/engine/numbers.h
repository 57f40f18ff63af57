/* Engines know 64-bit integers and doubles; PostgreSQL's numeric knows more. */
#pragma once

#include "common/base/json.h"

/*
 * For a number that is no 64-bit integer: a new JSON double if that reads back with the same
 * digits, and otherwise a string of those digits.
 */
json_object *number_for_engine(json_object *number);

/* Applies that to every such number inside an object or an array. */
void numbers_fit_engine(json_object *container);
