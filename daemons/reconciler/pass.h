/* Carries out a pass, step by step, between the database and the engines. */
#pragma once

#include "common/base/json.h"
#include "common/base/loop.h"

void pass_init(callback *ended);

/* Given what lockstep.take_turn has said of it. */
void pass_begin(json_object *turn);

void pass_work(void);

/* Someone waits for this pass or the next: no more rests. */
void pass_hurry(void);

/* 0 unless this daemon runs one. */
int64_t pass_number(void);
