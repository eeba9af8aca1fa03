#include "runtimes/luajit/names.h"

#include <ctype.h>

enum {
    MAX_SOURCES_SIZE = 8 << 20,
    MAX_LINE = 1024,
    MAX_NAME = 200,
    MAX_QUOTED = 40
};

struct lua_source {
    char *text;
    size_t size;
    uint64_t look_time;
};

void jl_lua_sources_deinit(struct jl_lua_sources *sources)
{
    size_t position = 0;
    for (struct lua_source *source; (source = jl_map_next_pointer(&sources->by_path, &position));) {
        free(source->text);
        free(source);
    }
    jl_map_deinit(&sources->by_path);
    sources->size = 0;
}

/* A file is read anew in each batch. The last copy serves once a relative path leads nowhere. */
static const char *text_of_file(struct jl_lua_sources *sources, const struct jl_runtime_host *host,
                                const char *path)
{
    if (sources->size > MAX_SOURCES_SIZE)
        jl_lua_sources_deinit(sources);
    uint64_t key = jl_hash_bytes(path, strlen(path));
    struct lua_source *source = jl_map_get_pointer(&sources->by_path, key);
    struct lua_source fresh = {.look_time = host->look_time};
    if (!source || source->look_time != host->look_time)
        fresh.text = host->read_file(host->context, path, &fresh.size);
    if (!fresh.text)
        return source ? source->text : NULL;
    if (!source) {
        source = jl_must_alloc(1, sizeof *source);
        JL_MUST(jl_map_put(&sources->by_path, key, (uintptr_t)source));
        sources->size += sizeof *source;
    }
    sources->size += fresh.size - source->size;
    free(source->text);
    *source = fresh;
    return source->text;
}

static const char *skip_lines(const char *text, uint32_t count)
{
    for (; text && count; count--)
        if ((text = strchr(text, '\n')))
            text++;
    return text;
}

/* Leaves out its comment, and blanks its strings. False if it is too long. */
static bool copy_code_of_line(const char *text, char line[MAX_LINE])
{
    char quote = 0;
    bool is_escaped = false;
    size_t i = 0;
    for (; text[i] && text[i] != '\n' && (quote || strncmp(text + i, "--", 2) != 0); i++) {
        if (i + 1 == MAX_LINE)
            return false;
        line[i] = text[i];
        if (quote && text[i] == quote && !is_escaped)
            quote = 0;
        else if (quote)
            line[i] = ' ';
        else if (text[i] == '"' || text[i] == '\'')
            quote = text[i];
        is_escaped = !is_escaped && text[i] == '\\';
    }
    line[i] = 0;
    return true;
}

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

static bool is_in_name(char character)
{
    return is_in_word(character) || character == '.' || character == ':';
}

static const char *find_word(const char *line, const char *from, const char *word)
{
    for (; (from = strstr(from, word)); from++)
        if ((from == line || !is_in_word(from[-1])) && !is_in_word(from[strlen(word)]))
            return from;
    return NULL;
}

static const char *before_blanks(const char *line, const char *at)
{
    while (at > line && isblank((unsigned char)at[-1]))
        at--;
    return at;
}

/* In "a, b = function" the function is the first name's, unless these are a table's fields. */
static bool may_end_name_list(const char *line, const char *name)
{
    const char *at = before_blanks(line, name);
    if (at == line || at[-1] != ',' || before_blanks(line, at - 1) == line)
        return false;
    int open_tables = 0;
    while (at > line && open_tables <= 0) {
        at--;
        open_tables += (*at == '{') - (*at == '}');
    }
    return open_tables <= 0;
}

/* "function NAME" or "NAME = function", on a line that begins one function alone. */
static void take_name(const char *line, char name[MAX_NAME])
{
    const char *keyword = find_word(line, line, "function");
    if (!keyword || find_word(line, keyword + 1, "function"))
        return;
    const char *start = keyword + strlen("function");
    start += strspn(start, " \t");
    const char *end = start;
    while (is_in_name(*end))
        end++;
    const char *sign = before_blanks(line, keyword);
    if (start == end && sign > line && sign[-1] == '=') {
        start = end = before_blanks(line, sign - 1);
        while (start > line && is_in_name(start[-1]))
            start--;
        if (may_end_name_list(line, start))
            return;
        start += start < end && *start == '.'; /* as in "list[1].name" */
    }
    if (end - start < MAX_NAME)
        memcpy(name, start, (size_t)(end - start));
}

static void find_name(const char *source, const struct jl_lua_definition *definition,
                      char name[MAX_NAME])
{
    char line[MAX_LINE];
    const char *first = skip_lines(source, definition->first_line - 1);
    const char *last = skip_lines(first, definition->line_count);
    if (last && copy_code_of_line(last, line) && find_word(line, line, "end") &&
        copy_code_of_line(first, line))
        take_name(line, name);
}

/* As Lua's own messages have it. */
static char *file_of(const char *chunk)
{
    if (*chunk == '@' || *chunk == '=')
        return jl_must_strdup(chunk + 1);
    size_t length = JL_MIN(strcspn(chunk, "\r\n"), (size_t)MAX_QUOTED);
    return jl_must_format("[string \"%.*s%s\"]", (int)length, chunk, chunk[length] ? "..." : "");
}

struct jl_script_function *jl_lua_function_of(struct jl_lua_sources *sources,
                                              struct jl_script_cache *cache,
                                              const struct jl_runtime_host *host,
                                              const struct jl_lua_definition *definition)
{
    const char *chunk = definition->chunk;
    char name[MAX_NAME] = "", *file = file_of(chunk);
    const char *shown = definition->is_stripped ? "(stripped)" : "main chunk";
    if (definition->first_line && !definition->is_stripped) {
        shown = name;
        if (*chunk != '=')
            find_name(*chunk == '@' ? text_of_file(sources, host, file) : chunk, definition, name);
    }
    struct jl_script_function *function =
        jl_script_cache_function(cache, shown, file, definition->first_line);
    free(file);
    return function;
}
