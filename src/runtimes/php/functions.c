#include "runtimes/php/functions.h"

#include "runtimes/sampled_memory.h"
#include "support/clock.h"

enum {
    WORD = 8,
    TYPE_INTERNAL = 1,
    TYPE_USER = 2,
    TYPE_EVAL = 4,
    IS_IMMUTABLE = 1 << 7,
    IS_TRAMPOLINE = 1 << 18,
    IS_CLOSURE = 1 << 22,
    IS_FAKE_CLOSURE = 1 << 23, /* made from a named function */
    HEAD_SIZE = 24,            /* what both types of function have */
    MAX_TEXT = 4096,
    MAX_LATE_LINES = 1 << 12,
    SECONDS_TRUSTED = 5 /* a restart of OPcache gives its addresses to other functions */
};

struct php_identity {
    bool is_lasting;
    uint64_t name, class, file;
    uint64_t shape; /* a hash of its size and lines */
};

struct php_names {
    char name[MAX_TEXT], class[MAX_TEXT], file[MAX_TEXT];
};

static uint32_t noted_size(const struct jl_php_layout *layout)
{
    return layout->function.file + 2 * WORD;
}

static void plan_text(struct jl_plan_builder *plan, uint8_t string, uint8_t length)
{
    jl_plan_load(plan, length, string, JL_PHP_STRING_LENGTH);
    jl_plan_note_with_tail(plan, string, JL_PHP_STRING_TEXT, length);
}

/* A built-in function has an unused word where a script's has its count, so it too counts as 0. */
void jl_php_plan_function(const struct jl_php_layout *layout, struct jl_plan_builder *plan,
                          uint8_t function, struct jl_php_plan_scratch scratch,
                          struct jl_plan_label next)
{
    struct jl_plan_label is_counted = jl_plan_new_label(plan);
    jl_plan_note(plan, function, 0, noted_size(layout));
    jl_plan_pick(plan, scratch.number, layout->function.reference_count);
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, scratch.number, 0, is_counted);
    jl_plan_jump_if_seen(plan, function, next);
    jl_plan_bind(plan, is_counted);
    jl_plan_jump_if_repeated(plan, function, next);
    jl_plan_pick(plan, scratch.name, JL_PHP_FUNCTION_NAME);
    jl_plan_pick(plan, scratch.class, JL_PHP_FUNCTION_CLASS);
    jl_plan_pick(plan, scratch.file, layout->function.file);
    jl_plan_note(plan, scratch.class, JL_PHP_CLASS_NAME, WORD);
    jl_plan_pick(plan, scratch.class, 0);
    plan_text(plan, scratch.class, scratch.number);
    plan_text(plan, scratch.name, scratch.number);
    plan_text(plan, scratch.file, scratch.number);
    jl_plan_jump(plan, next);
}

static uint32_t half_word_in(const unsigned char *bytes, uint32_t offset)
{
    uint32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static bool read_text(struct jl_sampled_memory *memory, uint64_t string, char text[MAX_TEXT])
{
    uint64_t length = string ? jl_sampled_word(memory, string + JL_PHP_STRING_LENGTH) : 0;
    length = JL_MIN(length, (uint64_t)MAX_TEXT - 1);
    text[length] = 0;
    return !string ||
           (length && jl_sampled_read(memory, string + JL_PHP_STRING_TEXT, text, length));
}

static bool read_names(struct jl_php_finder *finder, const struct php_identity *identity,
                       struct php_names *names)
{
    struct jl_sampled_memory memory = {finder->sample, identity->is_lasting ? finder->host : NULL,
                                       finder->next_note};
    uint64_t class_name = 0;
    return (!identity->class ||
            jl_sampled_read(&memory, identity->class + JL_PHP_CLASS_NAME, &class_name, WORD)) &&
           read_text(&memory, class_name, names->class) &&
           read_text(&memory, identity->name, names->name) &&
           read_text(&memory, identity->file, names->file);
}

static uint64_t stamp_of(const struct php_identity *identity, const struct php_names *names)
{
    uint64_t words[] = {identity->shape, identity->name, identity->class, identity->file};
    if (!identity->is_lasting) {
        words[1] = jl_hash_bytes(names->name, strlen(names->name));
        words[2] = jl_hash_bytes(names->class, strlen(names->class));
        words[3] = jl_hash_bytes(names->file, strlen(names->file));
    }
    return jl_hash_bytes(words, sizeof words);
}

/* The name of an anonymous class goes on after a NUL, where it is cut as PHP cuts it. */
static struct jl_script_function *function_named(struct jl_script_cache *cache,
                                                 const struct php_names *names, uint32_t first_line)
{
    char *name = jl_must_format("%s%s%s", names->class, *names->class ? "::" : "",
                                *names->name ? names->name : "{main}");
    struct jl_script_function *function =
        jl_script_cache_function(cache, name, *names->file ? names->file : NULL, first_line);
    free(name);
    return function;
}

static struct jl_php_code *find_code(struct jl_php_finder *finder,
                                     const struct php_identity *identity, uint32_t first_line)
{
    struct php_names names;
    if (!identity->is_lasting && !read_names(finder, identity, &names))
        return NULL;
    uint64_t stamp = stamp_of(identity, &names), now = finder->host->sample_time;
    struct jl_php_code *code = jl_script_cache_code(finder->cache, stamp);
    if (code && (!identity->is_lasting || now < code->read_time + SECONDS_TRUSTED * JL_SECOND))
        return code;
    if (identity->is_lasting && !read_names(finder, identity, &names))
        return code;
    if (!code) {
        code = jl_must_alloc(1, sizeof *code);
        jl_script_cache_put_code(finder->cache, stamp, &code->base);
    }
    code->base.function = function_named(finder->cache, &names, first_line);
    code->read_time = now;
    jl_map_deinit(&code->lines);
    return code;
}

/* A sampler cannot copy from a page that this process has not touched yet. */
static bool read_lasting_function(struct jl_php_finder *finder, uint64_t address,
                                  unsigned char *fields)
{
    struct jl_sampled_memory memory = {finder->sample, finder->host};
    if (!jl_sampled_read(&memory, address, fields, HEAD_SIZE))
        return false;
    uint32_t flags = half_word_in(fields, JL_PHP_FUNCTION_FLAGS);
    if (fields[0] == TYPE_INTERNAL)
        return !memory.has_read_late || !(flags & (IS_CLOSURE | IS_TRAMPOLINE));
    return (flags & IS_IMMUTABLE) &&
           jl_sampled_read(&memory, address, fields, noted_size(finder->layout));
}

static struct jl_php_function read_function(struct jl_php_finder *finder, uint64_t address)
{
    const struct jl_php_layout *layout = finder->layout;
    struct jl_php_function function = {address};
    unsigned char fields[JL_PHP_MAX_FUNCTION_SIZE];
    if (!jl_php_read(finder, address, fields, noted_size(layout)) &&
        !read_lasting_function(finder, address, fields))
        return function;
    uint32_t flags = half_word_in(fields, JL_PHP_FUNCTION_FLAGS);
    struct php_identity identity = {.is_lasting = true,
                                    .name = jl_word_in(fields, JL_PHP_FUNCTION_NAME)};
    /* A closure and a file run in the scope of any class, which is no part of their names. */
    if (identity.name && (flags & (IS_CLOSURE | IS_FAKE_CLOSURE)) != IS_CLOSURE)
        identity.class = jl_word_in(fields, JL_PHP_FUNCTION_CLASS);
    if (fields[0] == TYPE_INTERNAL) {
        function.kind = identity.name ? JL_PHP_BUILT_IN : JL_PHP_FIBER_ENTRY;
    } else if (fields[0] == TYPE_USER || fields[0] == TYPE_EVAL) {
        uint64_t start = jl_word_in(fields, layout->function.oplines);
        uint64_t count = half_word_in(fields, layout->function.opline_count);
        uint64_t lines = jl_word_in(fields, layout->function.file + WORD);
        function.kind = JL_PHP_SCRIPT;
        function.oplines = (struct jl_range){start, start + count * JL_PHP_OPLINE_SIZE};
        function.first_line = (uint32_t)lines;
        function.last_line = (uint32_t)(lines >> 32);
        identity.is_lasting = !jl_word_in(fields, layout->function.reference_count);
        identity.file = jl_word_in(fields, layout->function.file);
        identity.shape = jl_hash_pair(jl_hash_pair(identity.is_lasting ? start : 0, count), lines);
    }
    if (function.kind && (flags & IS_TRAMPOLINE))
        function.kind = JL_PHP_TRAMPOLINE;
    if (function.kind == JL_PHP_SCRIPT || function.kind == JL_PHP_BUILT_IN)
        function.code = find_code(finder, &identity, function.first_line);
    return function;
}

struct jl_php_function jl_php_find_function(struct jl_php_finder *finder, uint64_t address)
{
    struct jl_php_function *function =
        &finder->recent[jl_hash_word(address) % JL_COUNT_OF(finder->recent)];
    if (function->address != address)
        *function = read_function(finder, address);
    return *function;
}

bool jl_php_is_script_function(struct jl_php_finder *finder, uint64_t address)
{
    uint8_t type;
    return jl_php_read(finder, address, &type, sizeof type) &&
           (type == TYPE_USER || type == TYPE_EVAL);
}

void jl_php_remember_line(struct jl_php_code *code, uint64_t key, uint32_t line)
{
    if (line && code->lines.count < MAX_LATE_LINES)
        JL_MUST(jl_map_put(&code->lines, key, line));
}

uint32_t jl_php_line_of(struct jl_php_finder *finder, const struct jl_php_function *function,
                        uint64_t opline)
{
    uint32_t line = 0;
    if (!function->code || !jl_php_has_opline(function, opline) ||
        jl_php_read(finder, opline + JL_PHP_OPLINE_LINE, &line, sizeof line))
        return line;
    uint64_t offset = opline - function->oplines.start;
    if ((line = (uint32_t)jl_map_get(&function->code->lines, offset)))
        return line;
    if (!finder->host->read(finder->host->context, opline + JL_PHP_OPLINE_LINE, &line,
                            sizeof line) ||
        !line || line < function->first_line || line > function->last_line)
        return 0;
    jl_php_remember_line(function->code, offset, line);
    return line;
}

void jl_php_destroy_code(struct jl_script_code *code)
{
    jl_map_deinit(&((struct jl_php_code *)code)->lines);
    free(code);
}
