#include "common/config/rules.h"

static bool check_process(const struct config *config, const struct section *section,
                          const struct process_config *process, GError **error)
{
    if (!require(config, section, "table", "add table = SCHEMA.TABLE", error))
        return false;
    if (config->engines->len == 0)
        return fail_at(error, section->place, "add an [engine] section with type and url",
                       "[%s] has no engine to compare with", section->title);
    if (!process->finished && !require(config, section, "running",
                                       "list the statuses of a row whose process runs", error))
        return false;
    for (char **status = process->running; status && *status && process->finished; status++) {
        if (g_strv_contains((const char *const *)process->finished, *status))
            return fail_at(error, place_of(config, section, "finished"), "keep it in one list",
                           "%s is both running and finished", *status);
    }
    return true;
}

bool rules_for_reconciler(const struct config *config, const struct section *section,
                          GError **error)
{
    const struct process_config *process;

    ARRAY_EACH (process, config->processes) {
        if (section->kind == SECTION_PROCESS && same(process->name, section->name))
            return check_process(config, section, process, error);
    }
    if (section->kind != SECTION_CHECK)
        return true;
    if (g_strv_contains(finding_kinds, section->name))
        return fail_at(error, section->place, "choose another",
                       "this name is a kind of finding that Lockstep has already");
    return require(config, section, "sql", "add sql = SCHEMA.FUNCTION", error);
}
