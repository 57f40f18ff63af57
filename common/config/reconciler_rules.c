#include "common/config/rules.h"

bool rules_for_reconciler(const struct config *config, const struct section *section,
                          GError **error)
{
    if (section->kind == SECTION_PROCESS)
        return require(config, section, "table", "add table = SCHEMA.TABLE", error);
    return section->kind != SECTION_CHECK ||
           require(config, section, "sql", "add sql = SCHEMA.FUNCTION", error);
}
