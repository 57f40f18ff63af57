/*
 * Records what the engine said to each outcome, lazily and in batches. Nothing depends on it:
 * an answer that is lost leaves a record whose engine_answer is NULL.
 */
#pragma once

#include "common/ipc/messages.h"

void answers_init(void);
/* A number for a record that is about to be made. No other process gives the same. */
int64_t answers_new_receipt(void);

void answers_add(const struct answer *answer);

/* Takes a free connection if a batch is due. */
bool answers_start(void);

bool answers_pending(void);
