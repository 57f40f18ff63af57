#include "common/config/config.h"
#include "tests/unit/units.h"

#include <stdlib.h>
#include <unistd.h>

#define DATABASE "[database]\nconninfo = dbname=shop\n"
#define ENGINE "[engine]\ntype = camunda7\nurl = http://engine/rest\n"

static struct config *load(const char *text, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp(nullptr, nullptr);
    g_autofree char *path = g_build_filename(folder, "lockstep.conf", nullptr);
    struct config *config;

    assert_true(g_file_set_contents(path, text, -1, nullptr));
    config = config_load(path, CONFIG_WHOLE, error);
    unlink(path);
    rmdir(folder);
    return config;
}

static void assert_refused(const char *text, const char *words)
{
    g_autoptr(GError) error = nullptr;

    assert_null(load(text, &error));
    assert_contains(error->message, words);
    assert_contains(error->message, "\nhint: ");
}

static void a_job_overrides_the_defaults_for_all(void **state)
{
    struct config *config = load(DATABASE ENGINE "[job a]\nsql = f\nlock = 1.5 m\ntenant =\n"
                                                 "[job b]\nsql = g\n"
                                                 "[jobs]\nlock = 5s\ntenant = x, y,\n",
                                 nullptr);

    assert_int_equal(config_job(config, "a")->lock, 90 * SECOND);
    assert_null(config_job(config, "a")->tenant);
    assert_int_equal(config_job(config, "b")->lock, 5 * SECOND);
    assert_int_equal(g_strv_length(config_job(config, "b")->tenant), 2);
    assert_int_equal(config_job(config, "b")->retries, 3);
    config_free(config);
}

static void comments_end_values_but_not_secrets(void **state)
{
    struct config *config = load("[database] ; ours\npool = 4 # four\npassword = a #b ;c\n"
                                 "conninfo = dbname='x #y' # the shop\n",
                                 nullptr);

    assert_int_equal(config->database.pool, 4);
    assert_string_equal(config->database.password, "a #b ;c");
    assert_string_equal(config->database.conninfo, "dbname='x #y'");
    config_free(config);
}

static void errors_name_the_line(void **state)
{
    assert_refused(DATABASE "\r\npol = 4\n", ":4: unknown setting \"pol\"");
    assert_refused(DATABASE "pool = 4\npool = 5\n", ":4: pool is set twice");
    assert_refused(DATABASE "connect_timeout = 10\n", ":3: bad value \"10\"");
    assert_refused(DATABASE "password = \"x\"\n", ":3: it is unclear whether the quotes");
    assert_refused(DATABASE ENGINE "auth = none\nuser = u\n", ":7: user is not used");
    assert_refused(DATABASE "[job a]\nsql = f\n", ":3: [job a] has no engine");
}

static void a_child_is_told_only_its_own_secrets(void **state)
{
    struct config *config = load(
        DATABASE "password = of-database\n" ENGINE "user = u\npassword = of-engine\n", nullptr);
    g_autoptr(json_object) poller = config_export(config, ROLE_POLLER);
    g_autoptr(json_object) executor = config_export(config, ROLE_EXECUTOR);
    struct config *imported = config_import(poller, nullptr);

    assert_null(strstr(json_text(poller), "of-database"));
    assert_null(strstr(json_text(poller), "dbname"));
    assert_null(strstr(json_text(executor), "of-engine"));
    assert_contains(json_text(executor), "of-database");
    assert_string_equal(config_engine(imported, "default")->password, "of-engine");
    assert_int_equal(config_engine(imported, "default")->auth, AUTH_BASIC);
    config_free(imported);
    config_free(config);
}

static void the_environment_speaks_for_one_camunda8_only(void **state)
{
    struct config *config;

    setenv("CAMUNDA_REST_ADDRESS", "http://eight", 1);
    setenv("CAMUNDA_BASIC_AUTH_USERNAME", "u", 1);
    setenv("CAMUNDA_BASIC_AUTH_PASSWORD", "p", 1);
    config = load(DATABASE ENGINE "[engine new]\ntype = camunda8\n", nullptr);
    assert_refused(DATABASE "[engine a]\ntype = camunda8\n[engine b]\ntype = camunda8\n",
                   "needs url");
    unsetenv("CAMUNDA_REST_ADDRESS");
    unsetenv("CAMUNDA_BASIC_AUTH_USERNAME");
    unsetenv("CAMUNDA_BASIC_AUTH_PASSWORD");
    assert_string_equal(config_engine(config, "new")->url, "http://eight");
    assert_string_equal(config_engine(config, "new")->password, "p");
    assert_null(config_engine(config, "default")->password);
    config_free(config);
}

int test_config(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_overrides_the_defaults_for_all),
        cmocka_unit_test(comments_end_values_but_not_secrets),
        cmocka_unit_test(errors_name_the_line),
        cmocka_unit_test(a_child_is_told_only_its_own_secrets),
        cmocka_unit_test(the_environment_speaks_for_one_camunda8_only),
    };

    return cmocka_run_group_tests_name("config", tests, nullptr, nullptr);
}
