/* Numbers the jobs that are handed out and counts what becomes of each. */
#ifndef BENCH_LEDGER_H
#define BENCH_LEDGER_H

#include <glib.h>

enum verdict {
    VERDICT_NONE,
    VERDICT_COMPLETED,
    VERDICT_FAILED,
    VERDICT_RETURNED,
    VERDICT_COUNT
};

/* Hands out jobs numbered from *first on, and returns how many: none once it is closed. */
guint32 ledger_hand_out(guint32 wanted, guint32 *first);
void ledger_close(void);
void ledger_limit_orders(guint32 count);

/* The order that a job is about, from 1 to the number of rows in bench.orders. */
guint32 ledger_order(guint32 job);

/* False when the job was never handed out or is already settled. */
bool ledger_is_open(guint32 job);
void ledger_settle(guint32 job, enum verdict verdict);

void ledger_count_refusal(void);
void ledger_write_json(GString *output);

#endif
