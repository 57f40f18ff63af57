/* One child process: started with only what it needs, and watched until it has ended. */
#pragma once

#include "common/config/config.h"
#include "common/ipc/channel.h"

#include <sys/types.h>

struct process {
    enum role role;
    pid_t pid;
    struct channel *channel;
    int wiring;
    int64_t started_at;
    bool running; /* it has reported */
    bool draining;
    bool misconfigured; /* it has ended, and gave that as the reason */
    int64_t silence;    /* since its last report, as the heartbeat has counted it */
    int64_t serial;     /* of the last ping that it answered */
    json_object *state;
};

/* Every process that has not been reaped. */
extern GPtrArray *processes;

/* `reported` follows each report. `ended` is the last use of a process. */
void processes_init(void (*reported)(struct process *, bool first),
                    void (*ended)(struct process *));

/* NULL, with the reason in the log, if it cannot be started. Only the inbox gets `listener`. */
struct process *process_start(enum role role, const struct config *config, int listener);

/* Gives two processes a new connection to each other. */
void process_connect(struct process *first, struct process *second);

void process_drain(struct process *process);
void process_kill(struct process *process);

/* Asks all for a report, and returns the serial that their answers will carry. */
int64_t processes_ping(bool detailed);

/* Counts `elapsed` as silence, and kills those that have been silent for longer than `timeout`. */
void processes_check_pulse(int64_t elapsed, int64_t timeout);
