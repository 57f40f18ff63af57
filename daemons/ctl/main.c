/* lockstepctl: sets Lockstep up, steers a running lockstepd, and shows what it has done. */
#include "common/base/log.h"
#include "daemons/ctl/commands.h"
#include "daemons/ctl/output.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#define SYNOPSIS "lockstepctl [-c FILE] [--json]"
#define MANY G_MAXUINT
#define OUTBOX_FILTERS "[--status STATUS] [--business-id ID] [--key KEY]"
#define INBOX_FILTERS "[--status STATUS] [--business-id ID] [--source NAME]"
#define JOB_FILTERS "[--engine NAME] [--type JOB] [--business-id ID]"
#define FINDING_FILTERS "[--kind KIND] [--business-id ID]"
#define REPAIR(filters) "--reason TEXT [--dry-run] " filters " [ID...]"

static const struct command {
    const char *name;
    command_function *run;
    enum config_extent extent;
    unsigned least, most; /* arguments */
    const char *usage;    /* also decides which options it takes */
    const char *help;
} commands[] = {
    {"check", command_check, CONFIG_WHOLE, 0, 0, "[--offline]", "Find what would fail a first job"},
    {"config", command_config, CONFIG_WHOLE, 0, 0, "", "Print the settings, with secrets hidden"},
    {"migrate", command_migrate, CONFIG_WHOLE, 0, 0, "[--print]", "Create or upgrade the schema"},
    {"deploy", command_deploy, CONFIG_WHOLE, 1, MANY, "[--engine NAME] FILE...", "Deploy models"},
    {"try", command_try, CONFIG_WHOLE, 1, 2, "JOB [JSON]", "Run a handler and roll back"},
    {"adopt", command_adopt, CONFIG_WHOLE, 1, 1,
     "[--engine NAME] [--variable NAME] [--business-id ID] [--reason TEXT] [--dry-run] PROCESS",
     "Link running instances that Lockstep did not start"},
    {"versions", command_versions, CONFIG_WHOLE, 0, 1, "[--engine NAME] [--type JOB] [PROCESS]",
     "List the process versions in use, and the job types that they need"},
    {"trace", command_trace, CONFIG_WHOLE, 1, 1, "[--html] [--offline] [--limit N] ID",
     "Tell what happened to a business id, where it waits, and what would help"},
    {"findings", command_findings, CONFIG_WHOLE, 0, 0,
     "[--all] [--status STATUS] " FINDING_FILTERS " [--limit N]",
     "List what has diverged, and the next steps"},
    {"findings ack", command_findings_ack, CONFIG_WHOLE, 0, MANY, REPAIR(FINDING_FILTERS),
     "Acknowledge findings"},
    {"reconcile", command_reconcile, CONFIG_WHOLE, 0, 0, "[--limit N]",
     "Have the reconciler look now, and list the findings"},
    {"jobs", command_jobs, CONFIG_WHOLE, 0, 0,
     "[--failed] [--type JOB] [--business-id ID] [--job ID] [--limit N]",
     "List the latest processed jobs, or failures"},
    {"jobs retry", command_jobs_retry, CONFIG_WHOLE, 0, MANY, REPAIR(JOB_FILTERS),
     "Give jobs that have an incident their retries back"},
    {"jobs rerun", command_jobs_rerun, CONFIG_WHOLE, 0, MANY, REPAIR(JOB_FILTERS),
     "Forget committed jobs that are still open, so that their handler runs again"},
    {"jobs amend", command_jobs_amend, CONFIG_WHOLE, 1, MANY,
     REPAIR(JOB_FILTERS " [--unset NAMES]") " JSON", "Change the stored variables of such jobs"},
    {"outbox", command_outbox, CONFIG_WHOLE, 0, 0, "[--all] " OUTBOX_FILTERS " [--limit N]",
     "List events, and why they wait"},
    {"outbox retry", command_outbox_retry, CONFIG_WHOLE, 0, MANY, REPAIR(OUTBOX_FILTERS),
     "Send dead, unknown, expired or late events again"},
    {"outbox skip", command_outbox_skip, CONFIG_WHOLE, 0, MANY, REPAIR(OUTBOX_FILTERS),
     "Give events up, and let those behind them go"},
    {"inbox", command_inbox, CONFIG_WHOLE, 0, 0, "[--all] " INBOX_FILTERS " [--limit N]",
     "List events that have arrived, and why they wait"},
    {"inbox retry", command_inbox_retry, CONFIG_WHOLE, 0, MANY, REPAIR(INBOX_FILTERS),
     "Run the handler of dead events again"},
    {"inbox skip", command_inbox_skip, CONFIG_WHOLE, 0, MANY, REPAIR(INBOX_FILTERS),
     "Give events up, and let those behind them go"},
    {"erase", command_erase, CONFIG_WHOLE, 1, 1, "--reason TEXT [--dry-run] BUSINESS_ID",
     "Remove the payloads and error texts of a business id"},
    {"status", command_status, CONFIG_SOCKET_ONLY, 0, 0, "", "Show what lockstepd is doing"},
    {"reload", command_reload, CONFIG_SOCKET_ONLY, 0, 0, "",
     "Have lockstepd read its config again"},
    {"pause", command_pause, CONFIG_SOCKET_ONLY, 0, 1, "[--drain] [JOB]", "Stop fetching jobs"},
    {"resume", command_resume, CONFIG_SOCKET_ONLY, 0, 1, "[JOB]", "Fetch jobs again"},
};

static struct invocation invocation;
static char *config_path;
static gboolean version, help;

static const GOptionEntry general_options[] = {
    {"config", 'c', 0, G_OPTION_ARG_FILENAME, &config_path, "Default: " CONFIG_DEFAULT_PATH,
     "FILE"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &invocation.json, "Print JSON", nullptr},
    {"version", 'V', 0, G_OPTION_ARG_NONE, &version, "Print the version", nullptr},
    {"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Print the help; after a command, only its own",
     nullptr},
    {},
};

/* Values are taken as file names so that GLib leaves their bytes alone. */
static const GOptionEntry command_options[] = {
    {"offline", 0, 0, G_OPTION_ARG_NONE, &invocation.offline,
     "check: the file alone; trace: no engine", nullptr},
    {"html", 0, 0, G_OPTION_ARG_NONE, &invocation.html, "Print one self-contained page", nullptr},
    {"variable", 0, 0, G_OPTION_ARG_FILENAME, &invocation.variable, "Holds the business id",
     "NAME"},
    {"kind", 0, 0, G_OPTION_ARG_FILENAME, &invocation.kind, "Only this kind", "KIND"},
    {"unset", 0, 0, G_OPTION_ARG_FILENAME, &invocation.unset, "Variables to remove: a,b", "NAMES"},
    {"print", 0, 0, G_OPTION_ARG_NONE, &invocation.print, "Print the SQL, for psql", nullptr},
    {"engine", 0, 0, G_OPTION_ARG_FILENAME, &invocation.engine, "Which of several", "NAME"},
    {"failed", 0, 0, G_OPTION_ARG_NONE, &invocation.failed, "Failures, with their texts", nullptr},
    {"type", 0, 0, G_OPTION_ARG_FILENAME, &invocation.type, "Only this job type", "JOB"},
    {"business-id", 0, 0, G_OPTION_ARG_FILENAME, &invocation.business_id, "Only this one", "ID"},
    {"job", 0, 0, G_OPTION_ARG_FILENAME, &invocation.job, "Only this job", "ID"},
    {"status", 0, 0, G_OPTION_ARG_FILENAME, &invocation.status, "Only this status", "STATUS"},
    {"key", 0, 0, G_OPTION_ARG_FILENAME, &invocation.key, "Only this key", "KEY"},
    {"source", 0, 0, G_OPTION_ARG_FILENAME, &invocation.source, "Only this source", "NAME"},
    {"all", 0, 0, G_OPTION_ARG_NONE, &invocation.all, "Finished ones too", nullptr},
    {"reason", 0, 0, G_OPTION_ARG_FILENAME, &invocation.reason, "Why, for the audit", "TEXT"},
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &invocation.dry_run, "Only show what would change",
     nullptr},
    {"limit", 0, 0, G_OPTION_ARG_INT, &invocation.limit, "At most this many (50; trace: 500)", "N"},
    {"drain", 0, 0, G_OPTION_ARG_NONE, &invocation.drain, "Wait until no job is held", nullptr},
    {},
};

bool check_status(const char *const *statuses, const char *status, GError **error)
{
    g_autofree char *all = g_strjoinv(", ", (char **)statuses);

    return !status || g_strv_contains(statuses, status) ||
           fail(error, "there is no status %s; there are %s", status, all);
}

static void parse_options(int *argc, char ***argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_autoptr(GError) error = nullptr;

    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, general_options, nullptr);
    g_option_context_add_main_entries(context, command_options, nullptr);
    if (!g_option_context_parse(context, argc, argv, &error))
        log_fatal(EX_USAGE, "%s; try --help", error->message);
    /* GLib leaves a "--" in place if what follows it begins with a dash. */
    for (char **word = *argv; *word; word++) {
        if (same(*word, "--")) {
            memmove(word, word + 1, g_strv_length(word) * sizeof *word);
            break;
        }
    }
}

static bool takes(const struct command *command, const GOptionEntry *option)
{
    g_autofree char *mention = g_strconcat("--", option->long_name, nullptr);

    return strstr(command->usage, mention) != nullptr;
}

static bool is_given(const GOptionEntry *option)
{
    return option->arg == G_OPTION_ARG_FILENAME ? *(char **)option->arg_data != nullptr
                                                : *(int *)option->arg_data != 0;
}

static const struct command *command_named(const char *name)
{
    for (const struct command *at = commands; at < commands + G_N_ELEMENTS(commands); at++) {
        if (same(at->name, name))
            return at;
    }
    return nullptr;
}

static const struct command *find_command(char **words)
{
    g_autofree char *two_words = words[0] ? g_strjoin(" ", words[0], words[1], nullptr) : nullptr;

    return command_named(two_words) ? command_named(two_words) : command_named(words[0]);
}

static void print_option(const GOptionEntry *option)
{
    g_autofree char *letter = g_strdup_printf("-%c, ", option->short_name);
    g_autofree char *name =
        g_strconcat(option->short_name ? letter : "", "--", option->long_name,
                    option->arg_description ? "=" : nullptr, option->arg_description, nullptr);

    printf("  %-20s  %s\n", name, option->description);
}

/* For one command and those under it, or for all. The bash completion reads the latter. */
static void print_help(const struct command *only)
{
    puts("Usage: " SYNOPSIS " COMMAND [ARGUMENT...]\n\nCommands:");
    for (const struct command *at = commands; at < commands + G_N_ELEMENTS(commands); at++) {
        if (!only || g_str_has_prefix(at->name, only->name))
            printf("  %s%s%s\n      %s\n", at->name, *at->usage ? " " : "", at->usage, at->help);
    }
    puts("\nOptions:");
    for (const GOptionEntry *option = general_options; option->long_name; option++)
        print_option(option);
    for (const GOptionEntry *option = command_options; option->long_name; option++) {
        if (!only || takes(only, option))
            print_option(option);
    }
    puts("\nExit status: 0 done, 1 failed, 64 bad usage, 78 bad config.");
}

static const struct command *choose_command(char **words)
{
    const struct command *command = find_command(words);
    unsigned count;
    bool fits;

    if (!words[0])
        log_fatal(EX_USAGE, "a command is missing; try --help");
    if (!command)
        log_fatal(EX_USAGE, "unknown command %s; try --help", words[0]);
    invocation.arguments = words + (same(command->name, words[0]) ? 1 : 2);
    count = g_strv_length(invocation.arguments);
    fits = count >= command->least && count <= command->most && invocation.limit >= 0 &&
           !(invocation.html && invocation.json);
    for (const GOptionEntry *option = command_options; option->long_name; option++)
        fits = fits && (takes(command, option) || !is_given(option));
    if (!fits)
        log_fatal(EX_USAGE, "usage: " SYNOPSIS " %s %s", command->name, command->usage);
    return command;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    const struct command *command;

    parse_options(&argc, &argv);
    if (help) {
        print_help(find_command(argv + 1));
        return EX_OK;
    }
    if (version) {
        puts("lockstepctl " PACKAGE_VERSION);
        return EX_OK;
    }
    command = choose_command(argv + 1);
    invocation.config =
        config_load(or_else(config_path, CONFIG_DEFAULT_PATH), command->extent, &error);
    if (!invocation.config) {
        fprintf(stderr, "%s\n", error->message);
        return EX_CONFIG;
    }
    signal(SIGPIPE, SIG_IGN);
    if (!command->run(&invocation, &error)) {
        output_error(error->message);
        return EXIT_FAILURE;
    }
    return fflush(stdout) == 0 ? EX_OK : EXIT_FAILURE;
}
