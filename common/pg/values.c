#include "common/pg/values.h"

const char *pg_value(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? nullptr : PQgetvalue(result, row, column);
}

int64_t pg_integer(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(or_else(pg_value(result, row, column), "0"), nullptr, 10);
}

const char *pg_sqlstate(const PGresult *result)
{
    return or_else(PQresultErrorField(result, PG_DIAG_SQLSTATE), "");
}

void pg_array_append(GString *array, const char *element)
{
    if (array->len == 0)
        g_string_append_c(array, '{');
    else
        array->str[array->len - 1] = ',';
    if (!element) {
        g_string_append(array, "NULL}");
        return;
    }
    g_string_append_c(array, '"');
    for (; *element; element++) {
        if (*element == '"' || *element == '\\')
            g_string_append_c(array, '\\');
        g_string_append_c(array, *element);
    }
    g_string_append(array, "\"}");
}
