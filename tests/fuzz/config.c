/* A config file; and after a form feed, what every file of secrets holds. */
#include "common/config/config.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

#define PATH "/nonexistent/lockstep.conf"

static struct {
    const char *bytes;
    size_t length;
} main_file, other_file;

/* The linker sends fopen here, so that no setting reads a file of this machine. */
FILE *__wrap_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode)
{
    if (same(path, PATH))
        return fmemopen((char *)main_file.bytes, main_file.length, "r");
    return fmemopen((char *)other_file.bytes, other_file.length, "r");
}

/* No child may refuse what the supervisor has accepted. */
static void check_children(const struct config *config)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        g_autoptr(json_object) exported = config_export(config, role);
        g_autoptr(json_object) received = json_from(json_text(exported));
        g_autoptr(GError) error = nullptr;
        struct config *imported;

        g_assert_nonnull(received);
        imported = config_import(received, &error);
        g_assert_no_error(error);
        config_free(imported);
    }
}

void fuzz(const char *bytes, size_t length)
{
    const char *mark = memchr(bytes, '\f', length);
    g_autoptr(GError) error = nullptr;
    struct config *config;

    main_file.bytes = bytes;
    main_file.length = mark ? (size_t)(mark - bytes) : length;
    other_file.bytes = mark ? mark + 1 : "";
    other_file.length = mark ? length - main_file.length - 1 : 0;

    config = config_load(PATH, CONFIG_SOCKET_ONLY, nullptr);
    if (config)
        config_free(config);
    config = config_load(PATH, CONFIG_WHOLE, &error);
    if (!config) {
        g_assert_true(g_str_has_prefix(error->message, PATH));
        g_assert_nonnull(strstr(error->message, "\nhint: "));
        return;
    }
    json_object_put(config_describe(config));
    check_children(config);
    config_free(config);
}
