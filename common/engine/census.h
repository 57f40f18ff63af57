/*
 * What lockstepctl asks of an engine. Each operation takes over its question, a JSON object, and
 * answers in words of our own that are the same for both dialects.
 */
#pragma once

#include "common/engine/sightings.h"

#define CENSUS_PAGE 1000

/* Of each list in an instance's whereabouts. */
#define CENSUS_MOST_WAITS 200

struct census {
    /*
     * These three answer {"items", "next"}. While there is a "next", ask again with it as "after".
     * An item may show on two pages.
     */

    /* {"process"}, or {} for all: items {"id", "process", "version", "tenant", "running"}. */
    sighting_operation *definitions;

    /*
     * {"process", "variable"}: its running instances that no other has called, as {"instance",
     * "tenant", "business_id"}. That is the variable's value, or without one the business key.
     */
    sighting_operation *running_roots;

    /* {}: the jobs that have an incident, as {"job_id", "job_type", "instance_id", "key"}. */
    sighting_operation *stuck_jobs;

    /* One of those, with "retries" added: gives it that many, and resolves its incident. */
    sighting_operation *revive_job;

    /* A definition: answers with its BPMN, as a string. */
    sighting_operation *model;

    /*
     * {"instance"}: {} if the engine does not show it. Otherwise {"state", "process", "version",
     * "key", "caller", "ended_at"}, where the state is active, suspended, ended or cancelled.
     * One that has not ended also has these lists:
     *
     *   elements   {"element", "type"}, with the type in the engine's spelling
     *   jobs       {"element", "id", "type", "retries", "held_until"}
     *   tasks      {"element", "id"}
     *   messages   {"element", "name", "key"}
     *   received   {"name", "key", "at"}, from an engine that buffers messages
     *   incidents  {"element", "job", "message"}
     *   called     {"instance"}
     */
    sighting_operation *whereabouts;
};

extern const struct census camunda7_census, camunda8_census;

/* For the dialects. `fields` is "ours=theirs ...", and a member that is null is left out. */
json_object *census_rename(json_object *target, json_object *item, const char *fields);

/* Puts a list of such copies under `name`, and returns it. */
json_object *census_add_list(json_object *target, const char *name, json_object *items,
                             const char *fields);

/* Sets the "business_id" of those with this instance, if the value is a string or an integer. */
void census_name_instance(json_object *items, const char *instance, json_object *value);
