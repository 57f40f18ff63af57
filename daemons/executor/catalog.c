#include "daemons/executor/catalog.h"

#include "daemons/executor/dispatch.h"

/* The regular look also finds out when an idle database has gone silent. */
#define INTERVAL (10 * SECOND)
#define INTERVAL_WHILE_BLOCKED (2 * SECOND)

enum {
    COLUMN_NUMBER,
    COLUMN_DIGEST,
    COLUMN_DESCRIPTION
};

struct look {
    callback *done;
    void *arg;
    struct job_type **types;
};

static struct timer timer;
static bool due;
static struct pg_session *regular; /* the session of the regular look, while it lasts */

static void on_described(void *arg, const struct pg_reply *reply)
{
    g_autofree struct look *look = arg;
    const PGresult *rows = reply->result;

    if (reply->status == PG_FAILED)
        pg_pool_distrust(executor.pool, reply->result);
    for (int row = 0; reply->status == PG_COMMITTED && row < PQntuples(rows); row++)
        type_set_function(look->types[pg_integer(rows, row, COLUMN_NUMBER) - 1],
                          pg_value(rows, row, COLUMN_DIGEST),
                          pg_value(rows, row, COLUMN_DESCRIPTION));
    g_free(look->types);
    look->done(look->arg);
}

/* Describes those of the functions whose digest is not the one we know. */
static void look_at(struct pg_session *session, struct job_type *const *types, size_t count,
                    struct look look)
{
    static struct pg_statement statement = {
        "select n, digest, lockstep.describe_function(name, camel, use) "
        "from unnest($1::text[], $2::text[], $3::boolean[], $4::text[]) with ordinality "
        "as asked (use, name, camel, known, n), lockstep.function_digest(name) as digest "
        "where digest is distinct from known"};
    g_autoptr(GString) uses = g_string_new(nullptr), functions = g_string_new(nullptr);
    g_autoptr(GString) cases = g_string_new(nullptr), digests = g_string_new(nullptr);

    for (size_t i = 0; i < count; i++) {
        pg_array_append(uses, signature_use_name(types[i]->config));
        pg_array_append(functions, types[i]->config->sql);
        pg_array_append(cases, types[i]->config->variable_case == CASE_CAMEL ? "t" : "f");
        pg_array_append(digests, types[i]->digest);
    }
    look.types = g_memdup2(types, count * sizeof *types);
    pg_query(session, &statement, 4,
             count ? (const char *[]){uses->str, functions->str, cases->str, digests->str}
                   : (const char *[4]){nullptr});
    pg_commit(session, PG_DEADLINE, on_described, g_memdup2(&look, sizeof look));
}

void catalog_reread(struct pg_session *session, struct job_type *type, callback *done, void *arg)
{
    look_at(session, &type, 1, (struct look){done, arg});
}

static void after_regular_look(void *arg)
{
    const struct job_type *type;
    bool blocked = false;

    ARRAY_EACH (type, executor.types)
        blocked |= !type->signature;
    timer_start(&timer, blocked ? INTERVAL_WHILE_BLOCKED : INTERVAL);
    pg_pool_give(executor.pool, g_steal_pointer(&regular));
}

bool catalog_start(void)
{
    if (!due || regular)
        return false;
    due = false;
    regular = pg_pool_take(executor.pool);
    look_at(regular, (struct job_type **)executor.types->pdata, executor.types->len,
            (struct look){after_regular_look, nullptr});
    return true;
}

void catalog_refresh(void)
{
    due = true;
    dispatch_soon();
}

static void on_interval(void *arg)
{
    catalog_refresh();
}

void catalog_init(void)
{
    timer_init(&timer, on_interval, nullptr);
}
