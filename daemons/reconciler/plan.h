/* The tasks of a pass, in order. sql/functions/passes.sql says how a task goes. */
#pragma once

#include "common/engine/engine.h"
#include "common/pg/session.h"

struct task {
    struct pg_statement *step; /* NULL to ask for the engine's horizon */
    json_object *arguments;    /* with "rule" if it looks for the causes of findings */
    char *title;
    struct engine *engine;  /* whom it asks */
    bool needs_all_engines; /* it would judge by stale observations if one were away */
    bool runs_check;        /* first, read-only; its rows are the step's state */
};

extern struct pg_statement check_statement;

/* Also adds the settings that all tasks know to `facts`. */
void plan_pass(GQueue *tasks, json_object *facts);

/* Puts the listing of a process on every engine first. */
void plan_listing(GQueue *tasks, const char *process);

void task_free(void *task);
