#include "ledger.h"

/* The stride is prime, so jobs visit every order and neighbours touch different pages. */
enum {
    ORDERS = 100000,
    STRIDE = 7919,
    MAX_JOBS = 1 << 28
};

static struct {
    bool closed;
    guint32 handed_out;
    guint32 verdicts[VERDICT_COUNT];
    guint32 refused;
    guint64 completed_order_sum;
    bool settled[MAX_JOBS]; /* Untouched pages cost no memory. */
} ledger;

static guint32 orders = ORDERS;

guint32 ledger_hand_out(guint32 wanted, guint32 *first)
{
    guint32 count = ledger.closed ? 0 : MIN(wanted, MAX_JOBS - ledger.handed_out);

    *first = ledger.handed_out;
    ledger.handed_out += count;
    return count;
}

void ledger_close(void)
{
    ledger.closed = true;
}

void ledger_limit_orders(guint32 count)
{
    orders = CLAMP(count, 1, ORDERS);
}

guint32 ledger_order(guint32 job)
{
    return (guint32)((guint64)job * STRIDE % orders) + 1;
}

bool ledger_is_open(guint32 job)
{
    return job < ledger.handed_out && !ledger.settled[job];
}

void ledger_settle(guint32 job, enum verdict verdict)
{
    ledger.settled[job] = verdict != VERDICT_NONE;
    ledger.verdicts[verdict]++;
    if (verdict == VERDICT_COMPLETED)
        ledger.completed_order_sum += ledger_order(job);
}

void ledger_count_refusal(void)
{
    ledger.refused++;
}

void ledger_write_json(GString *output)
{
    g_string_printf(output,
                    "{\"handed_out\":%u,\"completed\":%u,\"failed\":%u,\"returned\":%u,"
                    "\"refused\":%u,\"completed_order_sum\":%" G_GUINT64_FORMAT "}",
                    ledger.handed_out, ledger.verdicts[VERDICT_COMPLETED],
                    ledger.verdicts[VERDICT_FAILED], ledger.verdicts[VERDICT_RETURNED],
                    ledger.refused, ledger.completed_order_sum);
}
