#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "support/cleaner.h"

static const struct jl_command *const commands[] = {
    &jl_record_command, &jl_top_command,    &jl_dump_command,     &jl_import_command,
    &jl_report_command, &jl_export_command, &jl_annotate_command, &jl_diff_command,
    &jl_view_command,   &jl_check_command,  &jl_doctor_command,   NULL,
};

static void print_overview(FILE *out)
{
    fputs("Usage: jitlens COMMAND [OPTION...]\n\n"
          "Profiles programs that generate code. To begin: jitlens record -- node app.js\n\n"
          "Commands:\n",
          out);
    for (const struct jl_command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'jitlens COMMAND --help' lists a command's options.\n", out);
}

static int run_named(int argc, char **argv)
{
    for (const struct jl_command *const *command = commands; *command; command++) {
        if (strcmp(argv[0], (*command)->name) == 0)
            return jl_command_run(*command, argc, argv);
    }
    jl_say("unknown command '%s' (see 'jitlens --help')", argv[0]);
    return JL_EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return JL_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("jitlens " JITLENS_VERSION_TEXT);
        return JL_EXIT_OK;
    }
    if (strcmp(argv[1], "help") != 0 && strcmp(argv[1], "--help") != 0 &&
        strcmp(argv[1], "-h") != 0)
        return run_named(argc - 1, argv + 1);
    if (argc > 2)
        return run_named(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    print_overview(stdout);
    return JL_EXIT_OK;
}

/*
 * Otherwise a profile would take a closed stream's number, and messages would be written into it.
 * Using the stream still fails, and a launched command still finds it closed.
 */
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    int status = dispatch(argc, argv);
    jl_cleaner_stop();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == JL_EXIT_OK) {
        jl_say("cannot write to standard output: %s", strerror(errno));
        return JL_EXIT_FAILURE;
    }
    return status;
}
