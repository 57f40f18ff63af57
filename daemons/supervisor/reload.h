/* Reads the config again. A file that is bad changes nothing. */
#pragma once

#include "common/config/config.h"

/* `result` lists, under "restart_needed", the changed settings that only a restart applies. */
typedef void reload_done(void *arg, json_object *result, const char *problem);

void reload_init(const char *path, const struct config *first);

/* `done` may be NULL. */
void reload(reload_done *done, void *arg);
