#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *bytes = g_malloc0(size + 1);

    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    fuzz(memcpy(bytes, data, size), size);
    return 0;
}

void fuzz_read(const char *text)
{
    g_free(g_strdup(text));
}
