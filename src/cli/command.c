#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "support/must.h"

enum {
    MAX_OPTIONS = 40,
    FIRST_WITHOUT_LETTER = 256
};

static const struct jl_option help_option = {"help", 'h', NULL, "show this help"};

struct option_list {
    const struct jl_option *items[MAX_OPTIONS];
    size_t count;
};

static struct option_list options_of(const struct jl_command *command)
{
    struct option_list list = {.count = 0};
    for (size_t i = 0; i < JL_COUNT_OF(command->options); i++) {
        const struct jl_option *option = command->options[i];
        for (; option && option->name && list.count < MAX_OPTIONS - 1; option++)
            list.items[list.count++] = option;
    }
    list.items[list.count++] = &help_option;
    return list;
}

static void print_help(const struct jl_command *command)
{
    printf("Usage: jitlens %s %s\n\n%s.\n\nOptions:\n", command->name, command->synopsis,
           command->summary);
    struct option_list list = options_of(command);
    for (size_t i = 0; i < list.count; i++) {
        const struct jl_option *option = list.items[i];
        char letter[] = {'-', option->letter, ',', '\0'}, spelling[64];
        snprintf(spelling, sizeof spelling, "--%s %s", option->name,
                 option->value ? option->value : "");
        printf("  %-3s %-22s %s\n", option->letter ? letter : "", spelling, option->help);
    }
}

int jl_usage_error(const struct jl_arguments *arguments, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    jl_say("%s (see 'jitlens %s --help')", text, arguments->command->name);
    return JL_EXIT_USAGE;
}

int jl_report_failure(const struct jl_error *error)
{
    jl_say("%s", error->text);
    return JL_EXIT_FAILURE;
}

static int parse_options(struct jl_arguments *arguments, int argc, char **argv)
{
    struct option_list list = options_of(arguments->command);
    struct option long_options[MAX_OPTIONS + 1] = {{0}};
    char letters[2 * MAX_OPTIONS + 3] = "+:", *next_letter = letters + 2;
    for (size_t i = 0; i < list.count; i++) {
        const struct jl_option *option = list.items[i];
        int key = option->letter ? option->letter : FIRST_WITHOUT_LETTER + (int)i;
        long_options[i] = (struct option){option->name, option->value != NULL, NULL, key};
        if (option->letter)
            *next_letter++ = option->letter;
        if (option->letter && option->value)
            *next_letter++ = ':';
    }

    const char *spec = arguments->command->runs_a_command ? letters : letters + 1;
    JL_ARRAY(struct jl_given_option) given = {0};
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, spec, long_options, NULL)) != -1;) {
        if (key == ':')
            return jl_usage_error(arguments, "%s needs a value", argv[optind - 1]);
        if (key == '?' && optopt > 0 && optopt < FIRST_WITHOUT_LETTER && !strchr(spec, optopt))
            return jl_usage_error(arguments, "unknown option -%c", optopt);
        if (key == '?')
            return jl_usage_error(arguments, "unknown option %s", argv[optind - 1]);
        const struct option *match = long_options;
        while (match->val != key)
            match++;
        JL_PUSH(&given, (struct jl_given_option){match->name, optarg ? optarg : ""});
        arguments->given = given.items;
        arguments->given_count = given.count;
    }
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
    return JL_EXIT_OK;
}

/* An option's name means the same in every subcommand. */
static bool may_be_repeated(const char *name)
{
    static const char *const names[] = {"pid",        "process", "thread",     "event", "function",
                                        "source-dir", "jit-dir", "symbol-dir", "label", "wait"};
    for (size_t i = 0; i < JL_COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static int check_repeats(const struct jl_arguments *arguments)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct jl_given_option *option = &arguments->given[i];
        const char *last = jl_option_text(arguments, option->name);
        if (strcmp(option->value, last) != 0 && !may_be_repeated(option->name))
            return jl_usage_error(arguments, "--%s takes one value, but was given '%s' and '%s'",
                                  option->name, option->value, last);
    }
    return JL_EXIT_OK;
}

static int check_and_run(const struct jl_arguments *arguments)
{
    const struct jl_command *command = arguments->command;
    if (jl_option_text(arguments, help_option.name)) {
        print_help(command);
        return JL_EXIT_OK;
    }
    if (arguments->operand_count < command->fewest_operands)
        return jl_usage_error(arguments, "usage: jitlens %s %s", command->name, command->synopsis);
    if (arguments->operand_count > command->most_operands)
        return jl_usage_error(arguments, "unexpected argument '%s'",
                              arguments->operands[command->most_operands]);
    int status = check_repeats(arguments);
    return status == JL_EXIT_OK ? command->run(arguments) : status;
}

int jl_command_run(const struct jl_command *command, int argc, char **argv)
{
    struct jl_arguments arguments = {.command = command};
    int status = parse_options(&arguments, argc, argv);
    if (status == JL_EXIT_OK)
        status = check_and_run(&arguments);
    free(arguments.given);
    return status;
}

const char *jl_option_text(const struct jl_arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i-- > 0;) {
        if (strcmp(arguments->given[i].name, name) == 0)
            return arguments->given[i].value;
    }
    return NULL;
}

const char *jl_option_nth(const struct jl_arguments *arguments, const char *name, size_t nth)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].name, name) == 0 && nth-- == 0)
            return arguments->given[i].value;
    }
    return NULL;
}

bool jl_option_integer(const struct jl_arguments *arguments, const char *name, uint64_t lowest,
                       uint64_t highest, uint64_t *value)
{
    const char *text = jl_option_text(arguments, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno || end == text || *end || strchr(text, '-') || number < lowest || number > highest) {
        jl_usage_error(arguments,
                       "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                       lowest, highest, text);
        return false;
    }
    *value = number;
    return true;
}

bool jl_option_number(const struct jl_arguments *arguments, const char *name, double lowest,
                      double highest, double *value)
{
    const char *text = jl_option_text(arguments, name);
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= lowest && number <= highest)) {
        jl_usage_error(arguments, "--%s takes a number from %.10g to %.10g, not '%s'", name, lowest,
                       highest, text);
        return false;
    }
    *value = number;
    return true;
}
