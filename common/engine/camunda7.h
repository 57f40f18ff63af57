/* Camunda 7's REST API, which its forks share. */
#pragma once

#include "common/engine/commands.h"

/* The names of the variables that a message leaves behind begin like this. */
#define MESSAGE_MARKER "lockstep_message_"

extern const struct dialect camunda7;

/* Typed variables as plain JSON. *problem names one that cannot be read, if any. */
json_object *camunda7_read_variables(json_object *typed, char **problem);

/* Plain variables, typed. NULL, with a reason that quotes no value, if one cannot go. */
json_object *camunda7_write_variables(const char *plain_text, const char *kinds_text,
                                      GError **error);

/*
 * Camunda 7 ends an instance without a trace when nothing catches a BPMN error. This looks in the
 * job's model and in those of its callers, and answers VERDICT_OK only if something does.
 */
void camunda7_find_catcher(struct engine *engine, const struct job *job, const char *code,
                           engine_done *done, void *arg);

/* The query for the instance that called this one. */
char *camunda7_caller_path(const char *instance);

void camunda7_find_business_key(struct engine *engine, const char *instance, engine_done *done,
                                void *arg);

/* {"variables"} for a command, or NULL if `done` is going to be told why they cannot be sent. */
json_object *camunda7_command_body(struct engine *engine, const struct command *command,
                                   engine_done *done, void *arg);

/* Has a query ask for a variable with this value, which it takes over. */
void camunda7_filter_variable(json_object *query, const char *list, const char *name,
                              json_object *value);

/* Has a query ask for the command's tenant, or for none. */
void camunda7_filter_tenant(json_object *query, const struct command *command);

command_operation camunda7_find_receivers, camunda7_hand_message, camunda7_check_receipt,
    camunda7_has_ended;
