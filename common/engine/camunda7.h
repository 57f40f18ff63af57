/* Camunda 7's REST API, which its forks share. */
#pragma once

#include "common/engine/engine.h"

extern const struct dialect camunda7;

/* Typed variables as plain JSON. *problem names one that cannot be read, if any. */
json_object *camunda7_read_variables(json_object *typed, char **problem);

/* An outcome's variables, typed. NULL, with a reason that quotes no value, if one cannot go. */
json_object *camunda7_write_variables(const struct outcome *outcome, GError **error);

/*
 * Camunda 7 ends an instance without a trace when nothing catches a BPMN error. This looks in the
 * job's model and in those of its callers, and answers VERDICT_OK only if something does.
 */
void camunda7_find_catcher(struct engine *engine, const struct job *job, const char *code,
                           engine_done *done, void *arg);
