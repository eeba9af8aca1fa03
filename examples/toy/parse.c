/* The table of functions, and the parser that fills it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

struct toy *toy_create(struct jitlens_agent *agent)
{
    struct toy *toy = calloc(1, sizeof *toy);
    if (toy)
        toy->agent = agent;
    return toy;
}

bool toy_fail(struct toy *toy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(toy->error, sizeof toy->error, format, arguments);
    va_end(arguments);
    return false;
}

const char *toy_error(const struct toy *toy)
{
    return toy->error;
}

static struct toy_function *function_named(struct toy *toy, const char *name)
{
    for (size_t i = toy->function_count; i-- > 0;) {
        if (strcmp(toy->functions[i].name, name) == 0)
            return &toy->functions[i];
    }
    return NULL;
}

toy_entry *toy_find(struct toy *toy, const char *name)
{
    struct toy_function *function = function_named(toy, name);
    return function ? function->entry : NULL;
}

/* The function does not count until it is complete. */
static struct toy_function *begin_function(struct toy *toy, const char *name)
{
    if (toy->function_count == TOY_MAX_FUNCTIONS)
        return NULL;
    struct toy_function *function = &toy->functions[toy->function_count];
    memset(function, 0, sizeof *function);
    snprintf(function->name, sizeof function->name, "%s", name);
    return function;
}

bool toy_add_host_function(struct toy *toy, const char *name, toy_entry *entry)
{
    struct toy_function *function = begin_function(toy, name);
    if (!function)
        return toy_fail(toy, "too many functions");
    function->entry = entry;
    toy->function_count++;
    return true;
}

struct parser {
    struct toy *toy;
    struct toy_function *function; /* NULL between functions */
    uint32_t line;
    unsigned nesting;
};

/* Returns what is wrong, or NULL. */
static const char *parse_statement(struct parser *parser, const char *word, const char *argument)
{
    static const char *const words[] = {"add", "multiply", "repeat", "end", "call"};
    struct toy_statement statement = {.line = parser->line};
    while (strcmp(word, words[statement.operation]) != 0) {
        if (statement.operation++ == TOY_CALL)
            return "unknown statement";
    }
    if (statement.operation == TOY_CALL) {
        const struct toy_function *callee = function_named(parser->toy, argument);
        if (!callee)
            return "no such function";
        statement.operand = (uint32_t)(callee - parser->toy->functions);
    } else if (statement.operation == TOY_END) {
        parser->nesting--;
    } else {
        char *end;
        unsigned long number = strtoul(argument, &end, 10);
        if (*end || number < 1 || number > INT32_MAX)
            return "expected a positive number";
        statement.operand = (uint32_t)number;
    }
    if (statement.operation == TOY_REPEAT && ++parser->nesting > TOY_MAX_NESTING)
        return "loops nest too deeply";
    if (parser->function->statement_count == TOY_MAX_STATEMENTS)
        return "the function is too long";
    parser->function->statements[parser->function->statement_count++] = statement;
    return NULL;
}

static bool parse_line(struct parser *parser, const char *file, const char *text)
{
    struct toy *toy = parser->toy;
    struct toy_function *function = parser->function;
    char word[64], argument[64] = "";
    const char *problem = NULL;
    if (sscanf(text, "%63s %63s", word, argument) < 1)
        return true;

    if (function && strcmp(word, "end") == 0 && !parser->nesting) {
        function->last_line = parser->line;
        parser->function = NULL;
        if (!toy_compile(toy, function, JITLENS_TIER_BASELINE))
            return false;
        toy->function_count++;
    } else if (function) {
        problem = parse_statement(parser, word, argument);
    } else if (strcmp(word, "function") != 0 || !*argument) {
        problem = "expected 'function NAME'";
    } else if ((parser->function = begin_function(toy, argument)) != NULL) {
        snprintf(parser->function->file, sizeof parser->function->file, "%s", file);
        parser->function->first_line = parser->line;
    } else {
        problem = "too many functions";
    }
    return !problem || toy_fail(toy, "%s:%u: %s", file, (unsigned)parser->line, problem);
}

bool toy_load(struct toy *toy, const char *file, const char *source)
{
    struct parser parser = {.toy = toy};
    while (*source) {
        char text[256];
        snprintf(text, sizeof text, "%.*s", (int)strcspn(source, "#\n"), source);
        source += strcspn(source, "\n");
        source += *source == '\n';
        parser.line++;
        if (!parse_line(&parser, file, text))
            return false;
    }
    return !parser.function || toy_fail(toy, "%s: the last function has no end", file);
}

bool toy_optimise(struct toy *toy, const char *name)
{
    if (name && !function_named(toy, name))
        return toy_fail(toy, "there is no function '%s'", name);
    for (size_t i = 0; i < toy->function_count; i++) {
        struct toy_function *function = &toy->functions[i];
        bool is_wanted = !name || strcmp(function->name, name) == 0;
        if (is_wanted && function->baseline.memory && !function->optimised.memory &&
            !toy_compile(toy, function, JITLENS_TIER_OPTIMISED))
            return false;
    }
    return true;
}
