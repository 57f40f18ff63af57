#include "dialect.h"
#include "ledger.h"
#include "tasks.h"

#include <stdlib.h>
#include <string.h>

/* Like the engine's time-based UUIDs, ids rise in their first group. */
#define UUID(group) "%1$08x-" group "-11f0-9c3b-0242ac120002"

/* clang-format off */
#define TASK_FORMAT                                                                                \
    "{\"activityId\":\"touch-order\",\"activityInstanceId\":\"touch-order:" UUID("5a01") "\","     \
    "\"errorMessage\":null,\"errorDetails\":null,\"executionId\":\"" UUID("5a02") "\","            \
    "\"id\":\"" UUID("5a03") "\",\"lockExpirationTime\":\"%4$s\",\"createTime\":\"%5$s\","         \
    "\"processDefinitionId\":\"bench:1:7d1c20e4-5a00-11f0-9c3b-0242ac120002\","                    \
    "\"processDefinitionKey\":\"bench\",\"processDefinitionVersionTag\":null,"                     \
    "\"processInstanceId\":\"" UUID("5a04") "\",\"retries\":null,\"suspended\":false,"             \
    "\"workerId\":\"%3$s\",\"topicName\":\"touch-order\",\"tenantId\":null,"                       \
    "\"variables\":{\"orderId\":{\"type\":\"String\",\"value\":\"order-%2$u\",\"valueInfo\":{}}}," \
    "\"priority\":0,\"businessKey\":\"order-%2$u\",\"extensionProperties\":{}}"

#define INSTANCE_FORMAT                                                                            \
    "{\"links\":[],\"id\":\"" UUID("5a05") "\","                                                   \
    "\"definitionId\":\"bench:1:7d1c20e4-5a00-11f0-9c3b-0242ac120002\","                           \
    "\"definitionKey\":\"bench\",\"ended\":false,\"suspended\":false,\"tenantId\":null}"

#define USER_TASK_FORMAT                                                                           \
    "{\"id\":\"" UUID("5a06") "\",\"processDefinitionKey\":\"bench\","                             \
    "\"processInstanceId\":\"" UUID("5a05") "\",\"rootProcessInstanceId\":\"" UUID("5a05") "\","   \
    "\"taskDefinitionKey\":\"review\",\"startTime\":\"%2$s+0000\",\"endTime\":null,"               \
    "\"deleteReason\":null,\"taskState\":\"Created\",\"tenantId\":null}"
/* clang-format on */

static char *format_date(gint64 time_us)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time_us / G_USEC_PER_SEC);

    return g_date_time_format(date, "%Y-%m-%dT%H:%M:%S.000+0000");
}

static void write_tasks(GString *output, const struct batch *batch)
{
    g_autofree char *deadline = format_date(batch->deadline_us);
    g_autofree char *now = format_date(g_get_real_time());

    g_string_append_c(output, '[');
    for (guint32 job = batch->first; job < batch->end; job++) {
        char task[MAX_JOB_TEXT];

        g_snprintf(task, sizeof task, TASK_FORMAT, job, ledger_order(job), batch->worker, deadline,
                   now);
        g_string_append(output, job == batch->first ? "" : ",");
        g_string_append(output, task);
    }
    g_string_append_c(output, ']');
}

static void write_instance(GString *output, guint32 instance)
{
    g_string_printf(output, INSTANCE_FORMAT, instance);
}

static guint32 parameter(const char *parameters, const char *name)
{
    const char *found = strstr(parameters, name);

    return found ? (guint32)strtoul(found + strlen(name), nullptr, 10) : 0;
}

static void search_user_tasks(GString *output, json_object *query, const char *parameters)
{
    struct page page =
        tasks_find(query_text(query, "/startedAfter"), parameter(parameters, "firstResult="),
                   parameter(parameters, "maxResults="));

    g_string_append_c(output, '[');
    for (guint32 number = page.first; number < page.end; number++) {
        const struct task *task = tasks_get(number);
        g_autofree char *created = tasks_format_date(task);

        g_string_append(output, number == page.first ? "" : ",");
        g_string_append_printf(output, USER_TASK_FORMAT, task->instance, created);
    }
    g_string_append_c(output, ']');
}

/* No instance ends or has an incident. */
static void find_nothing(GString *output, json_object *, const char *)
{
    g_string_assign(output, "[]");
}

static guint32 parse_task_id(const char *id)
{
    return (guint32)strtoul(id, nullptr, 16);
}

const struct dialect camunda7 = {
    .probes =
        {
            {"/engine-rest/version", "{\"version\":\"7.24.0\"}"},
            {"/engine-rest/process-definition?", "[]"},
            {"/engine-rest/external-task/count", "{\"count\":0}"},
        },
    .fetch_path = "/engine-rest/external-task/fetchAndLock",
    .count_field = "\"maxTasks\"",
    .worker_field = "\"workerId\"",
    .lock_field = "\"lockDuration\"",
    .note_before = "\"note\":{\"type\":\"String\",\"value\":\"",
    .note_after = "\",\"valueInfo\":{}},",
    .write_jobs = write_tasks,
    .job_path = "/engine-rest/external-task/",
    .parse_job_id = parse_task_id,
    .commands =
        {
            {"/complete", VERDICT_COMPLETED},
            {"/failure", VERDICT_FAILED},
            {"/unlock", VERDICT_RETURNED},
            {"/lock", VERDICT_NONE},
            {"/extendLock", VERDICT_NONE},
        },
    .start_path = "/engine-rest/process-definition/key/bench/start",
    .write_instance = write_instance,
    .searches =
        {
            {"/engine-rest/history/task", search_user_tasks},
            {"/engine-rest/history/process-instance", find_nothing},
            {"/engine-rest/process-instance", find_nothing},
        },
};
