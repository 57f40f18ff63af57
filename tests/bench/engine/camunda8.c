#include "dialect.h"
#include "ledger.h"
#include "tasks.h"

#include <stdlib.h>

/* Keys come from one counter, which starts here on partition 1. */
static const guint64 first_key = G_GUINT64_CONSTANT(2251799813685249);
enum {
    INSTANCE_KEY = 1,
    ELEMENT_KEY,
    JOB_KEY,
    KEYS_PER_JOB
};

/* clang-format off */
#define JOB_FORMAT                                                                                 \
    "{\"type\":\"touch-order\",\"processDefinitionId\":\"bench\",\"processDefinitionVersion\":1,"  \
    "\"elementId\":\"touch-order\",\"customHeaders\":{},\"worker\":\"%s\",\"retries\":3,"          \
    "\"deadline\":%" G_GINT64_FORMAT ",\"variables\":{\"orderId\":\"order-%u\"},"                  \
    "\"tenantId\":\"<default>\",\"jobKey\":\"%" G_GUINT64_FORMAT "\","                             \
    "\"processInstanceKey\":\"%" G_GUINT64_FORMAT "\","                                            \
    "\"processDefinitionKey\":\"%" G_GUINT64_FORMAT "\","                                          \
    "\"elementInstanceKey\":\"%" G_GUINT64_FORMAT "\",\"kind\":\"BPMN_ELEMENT\","                  \
    "\"listenerEventType\":\"UNSPECIFIED\",\"userTask\":null,\"tags\":[],"                         \
    "\"rootProcessInstanceKey\":\"%" G_GUINT64_FORMAT "\"}"

#define INSTANCE_FORMAT                                                                            \
    "{\"processDefinitionId\":\"bench\",\"processDefinitionVersion\":1,"                           \
    "\"tenantId\":\"<default>\",\"variables\":{},\"tags\":[],"                                     \
    "\"processDefinitionKey\":\"%" G_GUINT64_FORMAT "\","                                          \
    "\"processInstanceKey\":\"%" G_GUINT64_FORMAT "\"}"

#define USER_TASK_FORMAT                                                                           \
    "{\"state\":\"CREATED\",\"elementId\":\"review\",\"processDefinitionId\":\"bench\","           \
    "\"creationDate\":\"%sZ\",\"completionDate\":null,\"tenantId\":\"<default>\","                 \
    "\"userTaskKey\":\"%" G_GUINT64_FORMAT "\",\"processInstanceKey\":\"%" G_GUINT64_FORMAT "\","  \
    "\"rootProcessInstanceKey\":\"%" G_GUINT64_FORMAT "\"}"
/* clang-format on */

static const char topology[] =
    "{\"brokers\":[{\"nodeId\":0,\"host\":\"127.0.0.1\",\"port\":26501,"
    "\"partitions\":[{\"partitionId\":1,\"role\":\"leader\","
    "\"health\":\"healthy\"}],\"version\":\"8.9.0\"}],\"clusterId\":\"bench\","
    "\"clusterSize\":1,\"partitionsCount\":1,\"replicationFactor\":1,"
    "\"gatewayVersion\":\"8.9.0\",\"lastCompletedChangeId\":\"-1\"}";

static void write_jobs(GString *output, const struct batch *batch)
{
    g_string_append(output, "{\"jobs\":[");
    for (guint32 job = batch->first; job < batch->end; job++) {
        guint64 keys = first_key + (guint64)job * KEYS_PER_JOB;
        char text[MAX_JOB_TEXT];

        g_snprintf(text, sizeof text, JOB_FORMAT, batch->worker,
                   batch->deadline_us / G_TIME_SPAN_MILLISECOND, ledger_order(job), keys + JOB_KEY,
                   keys + INSTANCE_KEY, first_key, keys + ELEMENT_KEY, keys + INSTANCE_KEY);
        g_string_append(output, job == batch->first ? "" : ",");
        g_string_append(output, text);
    }
    g_string_append(output, "]}");
}

static void write_instance(GString *output, guint32 instance)
{
    g_string_printf(output, INSTANCE_FORMAT, first_key,
                    first_key + (guint64)instance * KEYS_PER_JOB + INSTANCE_KEY);
}

/* A cursor is the number of results before it. */
static void search_user_tasks(GString *output, json_object *query, const char *)
{
    guint32 skip = query_number(query, "/page/after");
    struct page page = tasks_find(query_text(query, "/filter/creationDate/$gte"), skip,
                                  query_number(query, "/page/limit"));

    g_string_append(output, "{\"items\":[");
    for (guint32 number = page.first; number < page.end; number++) {
        const struct task *task = tasks_get(number);
        guint64 keys = first_key + (guint64)task->instance * KEYS_PER_JOB;
        g_autofree char *created = tasks_format_date(task);

        g_string_append(output, number == page.first ? "" : ",");
        g_string_append_printf(output, USER_TASK_FORMAT, created, keys + ELEMENT_KEY,
                               keys + INSTANCE_KEY, keys + INSTANCE_KEY);
    }
    g_string_append_printf(output, "],\"page\":{\"endCursor\":\"%u\"}}",
                           skip + page.end - page.first);
}

static void search_instances(GString *output, json_object *query, const char *)
{
    g_string_append(output, "{\"items\":[");
    query_echo_ids(output, query, "/filter/processInstanceKey/$in", "{\"processInstanceKey\":\"",
                   "\",\"processDefinitionId\":\"bench\",\"parentProcessInstanceKey\":null,"
                   "\"state\":\"ACTIVE\",\"hasIncident\":false,\"tenantId\":\"<default>\"}");
    g_string_append(output, "],\"page\":{}}");
}

static guint32 parse_job_key(const char *key)
{
    return (guint32)((strtoull(key, nullptr, 10) - first_key) / KEYS_PER_JOB);
}

const struct dialect camunda8 = {
    .probes = {{"/v2/topology", topology}},
    .fetch_path = "/v2/jobs/activation",
    .count_field = "\"maxJobsToActivate\"",
    .worker_field = "\"worker\"",
    .lock_field = "\"timeout\"",
    .note_before = "\"note\":\"",
    .note_after = "\",",
    .write_jobs = write_jobs,
    .job_path = "/v2/jobs/",
    .parse_job_id = parse_job_key,
    .commands =
        {
            {"/completion", VERDICT_COMPLETED},
            {"/failure", VERDICT_FAILED},
            {"", VERDICT_NONE}, /* PATCH, which renews the lock. */
        },
    .start_path = "/v2/process-instances",
    .write_instance = write_instance,
    .searches =
        {
            {"/v2/user-tasks/search", search_user_tasks},
            {"/v2/process-instances/search", search_instances},
        },
};
