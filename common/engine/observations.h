/*
 * What a pass of the reconciler asks of an engine. A reply that is not what was asked for ends the
 * question with VERDICT_REFUSED, so that it is never taken for "there is none".
 */
#pragma once

#include "common/engine/inquiry.h"
#include "common/engine/sightings.h"

#define LISTING_PAGE 500

struct observations {
    bool lags; /* what it shows may be old */

    /* {"newest"}: it shows what was started up to that time. {} if it shows nothing at all. */
    sighting_operation *horizon;

    /*
     * Given {"instances": [id], "occupied"}: {"instances": {id: {"state", "incident", "waiting"}},
     * "occupied"}, without those that it does not show. "occupied" begins as {}, and spares the
     * next batch some requests.
     */
    sighting_operation *instances;

    /* Given {"process", "from"}: a page of running roots, {"instances": {id: key}, "next"}. */
    sighting_operation *running;

    /* Given [id]: {id: the event that started it}. */
    sighting_operation *markers;

    /* Given {"event", "process"}: the instances of that start which were not cancelled. */
    sighting_operation *started;

    /* Given [{"job", "instance", "element", "thrown"}]: {job: open, completed or cancelled}. */
    sighting_operation *jobs;

    /*
     * Given [{"name", "key", "since"}]: [{"name", "key", "tenant", "message", "instance", "time"}].
     * NULL for an engine that buffers no messages.
     */
    sighting_operation *correlations;
};

extern const struct observations camunda7_observations, camunda8_observations;

/* The rest is for the dialects. */

/* Makes `list` the body of a reply that has an array of objects there, and refuses any other. */
void observation_needs_list(struct engine_reply *reply, json_object *list);

/* For `conclude`: ends the inquiry because of what the engine said, and is NULL. */
json_object *observation_refuse(struct inquiry *inquiry);

/* Whether each item has one of `ids` under `field`. An engine may drop a filter in silence. */
bool observation_is_about(json_object *items, const char *field, json_object *ids);

/* The reply that came `back` before the last. */
json_object *observation_reply(const struct inquiry *inquiry, size_t back);

/*
 * Neither engine lists the elements of many instances at once. Both tell which elements of a
 * definition are occupied, and which of many instances are at one element.
 */
struct element_search {
    void (*ask_for_occupied)(struct inquiry *inquiry, const char *definition);
    const char *element_field, *count_field;
    void (*ask_who_is_at)(struct inquiry *inquiry, json_object *instances, const char *element);
    const char *instance_field;
};

/* For `instances`: notes one that the engine shows. Only an active one has a definition. */
json_object *observation_note(struct inquiry *inquiry, const char *instance, const char *state,
                              const char *definition);

/* For `conclude`, once all are noted: finds where they wait, and answers. */
json_object *observation_place(struct inquiry *inquiry, const struct element_search *search);
