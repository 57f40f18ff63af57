/* What the reconciler asks of an engine. Times are milliseconds since 1970, by the engine's clock.
 */
#pragma once

#include "common/engine/engine.h"

#define TASK_PAGE 1000
#define MOST_TASK_PAGES 10

/* The question is a JSON value, which the operation takes over. */
typedef void sighting_operation(struct engine *engine, json_object *question, engine_done *done,
                                void *arg);

struct sightings {
    /*
     * Given a time: the open user tasks made since, newest first, as
     * [{"id", "element", "instance", "root", "created"}]. Neither engine can be asked for the
     * tasks below many instances at once, so it is asked for all that are recent.
     */
    sighting_operation *open_tasks;

    /* Given an array of instance ids: {id: "ended" or "incident"} for those that are either. */
    sighting_operation *instance_states;

    /* Given a task's id: {"root", "ended"} once it shows as ended, else {}. */
    sighting_operation *ended_task;
};

extern const struct sightings camunda7_sightings, camunda8_sightings;
