/* A subcommand: its options, its help and its work. */
#ifndef JL_CLI_COMMAND_H
#define JL_CLI_COMMAND_H

#include <stdint.h>
#include <stdio.h>

#include "support/message.h"

enum {
    JL_EXIT_OK,
    JL_EXIT_FAILURE,
    JL_EXIT_USAGE
};

#define JL_DEFAULT_PROFILE "profile.jitlens"

struct jl_option {
    const char *name;  /* without the dashes; NULL ends a list */
    char letter;       /* or 0 */
    const char *value; /* what its value is called in the help; NULL for a switch */
    const char *help;
};

struct jl_arguments {
    const struct jl_command *command;
    struct jl_given_option {
        const char *name, *value;
    } * given;
    size_t given_count;
    char **operands; /* ends in NULL */
    size_t operand_count;
};

struct jl_command {
    const char *name;
    const char *synopsis; /* what follows the name in the usage line */
    const char *summary;
    const struct jl_option *options[2]; /* its own, and a shared list; either may be NULL */
    size_t fewest_operands, most_operands;
    bool runs_a_command; /* options end at the first operand */
    int (*run)(const struct jl_arguments *arguments);
};

/* Parses the arguments after the command's name, argv[0], and runs it. Returns the exit status. */
int jl_command_run(const struct jl_command *command, int argc, char **argv);

/* An option's value, "" for a switch that is on, or NULL. Two values are a usage error. */
const char *jl_option_text(const struct jl_arguments *arguments, const char *name);

/* The nth value, from 0, of an option that command.c lists as repeatable, or NULL. */
const char *jl_option_nth(const struct jl_arguments *arguments, const char *name, size_t nth);

/* These leave *value alone if the option is absent. A bad value gets a usage message and false. */
bool jl_option_integer(const struct jl_arguments *arguments, const char *name, uint64_t lowest,
                       uint64_t highest, uint64_t *value);
bool jl_option_number(const struct jl_arguments *arguments, const char *name, double lowest,
                      double highest, double *value);

/* Says what is wrong and where help is. Returns JL_EXIT_USAGE. */
int jl_usage_error(const struct jl_arguments *arguments, const char *format, ...) JL_PRINTF(2);

/* Says what failed. Returns JL_EXIT_FAILURE. */
int jl_report_failure(const struct jl_error *error);

#endif
