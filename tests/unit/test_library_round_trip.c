/* Whatever the library writes, the command reads back the same. The functions are seeded. */
#include "unit.h"

#include <stdio.h>
#include <unistd.h>

#include "formats/perf_map_reader.h"
#include "jitlens.h"
#include "support/clock.h"
#include "target/code_details.h"
#include "target/jitdump_file.h"
#include "unwind/cfi.h"

enum {
    SEEDS = 10,
    FUNCTIONS = 60,
    MOST_ENTRIES = 12,
    LARGEST = 700
};

struct sample {
    unsigned char code[LARGEST];
    char name[64];
    struct jitlens_function function;
    struct jitlens_line lines[MOST_ENTRIES];
    struct jitlens_inline inlines[MOST_ENTRIES];
    struct jitlens_unwind_row rows[MOST_ENTRIES];
};

static struct sample samples[FUNCTIONS];
static uint64_t random_state;

static uint32_t below(size_t limit)
{
    return (uint32_t)(jl_hash_word(++random_state) % limit);
}

static const char *some_text(void)
{
    static const char *const texts[] = {"a", "main.js", "dir/with space.py", "\xce\xbb", "x::y<z>"};
    return texts[below(JL_COUNT_OF(texts))];
}

static void invent_inlines(struct sample *sample, uint32_t start, uint32_t end)
{
    while (start < end && sample->function.inline_count < MOST_ENTRIES && below(3)) {
        start += below(2) * below(end - start);
        uint32_t size = 1 + below(end - start);
        sample->inlines[sample->function.inline_count++] =
            (struct jitlens_inline){start, size, some_text(), some_text(), below(500)};
        invent_inlines(sample, start, start + size);
        start += size;
    }
}

static void invent(struct sample *sample)
{
    uint32_t size = 1 + below(LARGEST);
    struct jitlens_function *function = &sample->function;
    snprintf(sample->name, sizeof sample->name, "%s%s", some_text(), below(2) ? some_text() : "");
    for (size_t i = 0; i < size; i++)
        sample->code[i] = (unsigned char)below(256);
    *function = (struct jitlens_function){sizeof *function,
                                          sample->name,
                                          sample->code,
                                          size,
                                          .room = below(200),
                                          .module = below(2) ? some_text() : NULL,
                                          .file = some_text(),
                                          .lines = sample->lines,
                                          .inlines = sample->inlines,
                                          .rows = sample->rows};
    for (uint32_t at = below(2) * below(size);
         at <= size && function->line_count < MOST_ENTRIES && below(8); at += below(90))
        sample->lines[function->line_count++] = (struct jitlens_line){
            at, below(8) ? 1 + below(100000) : 0, below(80), below(2) ? some_text() : NULL};
    for (uint32_t at = 0; at < size && function->row_count < MOST_ENTRIES && below(6);
         at += 1 + below(300)) {
        struct jitlens_unwind_row *row = &sample->rows[function->row_count++];
        *row = (struct jitlens_unwind_row){at, below(2), 8 + below(70000)};
        row->saved[jl_cpu_for(JL_ARCH_HOST)->fp] = below(2) * (16 + below(300));
    }
    invent_inlines(sample, 0, size);
}

static void check_line(const struct jitlens_function *function, struct jl_generated_code *code,
                       uint32_t offset)
{
    struct jitlens_line wanted = {0};
    for (size_t i = 0; i < function->line_count && function->lines[i].offset <= offset; i++)
        wanted = function->lines[i];
    const char *file = NULL;
    uint32_t line = 0;
    assert_int_equal(jl_code_line_at(code, offset, &file, &line), wanted.line != 0);
    assert_int_equal(line, wanted.line);
    if (line)
        assert_string_equal(file, wanted.file ? wanted.file : function->file);
}

static void check_inlines(const struct jitlens_function *function, struct jl_generated_code *code,
                          uint32_t offset)
{
    struct jl_inlined_call calls[MOST_ENTRIES] = {0};
    size_t count = jl_code_inlined_at(code, offset, calls, MOST_ENTRIES), depth = 0;
    for (size_t i = 0; i < function->inline_count; i++) {
        const struct jitlens_inline *range = &function->inlines[i];
        if (range->offset > offset || offset >= range->offset + range->size)
            continue;
        assert_true(depth < count);
        assert_string_equal(calls[depth].callee, range->name);
        assert_string_equal(calls[depth].file, range->call_file);
        assert_int_equal(calls[depth++].line, range->call_line);
    }
    assert_int_equal(count, depth);
}

static void check_frame(const struct jitlens_function *function, struct jl_generated_code *code,
                        uint32_t offset)
{
    struct jl_cursor frames;
    struct jl_cfi cfi = {.cpu = jl_cpu_for(JL_ARCH_HOST)};
    assert_int_equal(jl_code_frames(code, &frames, &cfi.frames.address), function->row_count != 0);
    if (!function->row_count)
        return;
    const struct jitlens_unwind_row *row = function->rows;
    while (row + 1 < function->rows + function->row_count && row[1].offset <= offset)
        row++;
    struct jl_rule rule;
    cfi.frames.bytes = frames.data;
    cfi.frames.size = frames.size;
    assert_true(jl_cfi_rule_at(&cfi, code->address + offset, &rule));
    assert_int_equal(rule.cfa.base, row->flags ? cfi.cpu->fp : cfi.cpu->sp);
    assert_int_equal(rule.cfa.offset[0], row->frame_size);
    int32_t depth = 0;
    for (size_t i = 0; i < rule.save_count; i++)
        depth = rule.saves[i].target == cfi.cpu->fp ? -rule.saves[i].offset[0] : depth;
    assert_int_equal(depth, row->saved[cfi.cpu->fp]);
}

static void check_function(const struct jitlens_function *function, struct jl_generated_code *code)
{
    assert_non_null(code);
    assert_int_equal(code->size, function->size);
    assert_string_equal(jl_code_name(code), function->name);
    assert_memory_equal(jl_code_bytes(code), function->code, function->size);
    if (function->module)
        assert_string_equal(jl_code_module(code), function->module);
    else
        assert_null(jl_code_module(code));
    for (uint32_t offset = 0; offset < function->size; offset++) {
        check_line(function, code, offset);
        check_inlines(function, code, offset);
        check_frame(function, code, offset);
    }
}

static void check_dump(const char *path)
{
    struct jl_host host = {.is_monotonic = true};
    struct jl_identity identity = {.pid = (uint32_t)getpid(), .own_pid = (uint32_t)getpid()};
    struct jl_code_map codes = {0};
    struct jl_jitdump_file *dump = jl_jitdump_file_open(&identity, &host, path, &codes);
    assert_non_null(dump);
    dump->clock.seen_at = jl_now();
    jl_jitdump_file_read(dump, true);
    assert_int_equal(host.warnings.count, 0);
    for (size_t i = 0; i < FUNCTIONS; i++)
        check_function(&samples[i].function,
                       jl_code_map_find(&codes, (uintptr_t)samples[i].code, jl_now()).code);
    jl_code_map_deinit(&codes);
    jl_jitdump_file_destroy(dump);
    jl_host_deinit(&host);
}

static void check_map(const char *path)
{
    static char text[FUNCTIONS * 128];
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    struct jl_cursor map = jl_cursor_over(text, fread(text, 1, sizeof text, file)), line;
    fclose(file);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        struct jl_perf_map_entry entry;
        assert_true(jl_perf_map_take_line(&map, false, &line));
        assert_int_equal(jl_perf_map_parse(line, &entry), JL_PERF_MAP_ENTRY);
        assert_int_equal(entry.address, (uintptr_t)samples[i].code);
        assert_int_equal(entry.size, samples[i].function.size);
        assert_int_equal(entry.name_length, strlen(samples[i].name));
        assert_memory_equal(entry.name, samples[i].name, entry.name_length);
    }
    assert_int_equal(jl_cursor_left(&map), 0);
}

/* Odd seeds go through the registry and a replay. */
static void write_files(const char *folder, bool is_replayed)
{
    const uint32_t outputs = JITLENS_PERFMAP | JITLENS_JITDUMP;
    struct jitlens_options options = {
        sizeof options, is_replayed ? 0 : outputs,
        JITLENS_IGNORE_ENVIRONMENT | (is_replayed ? JITLENS_REMEMBER : 0), folder};
    struct jitlens_agent *agent;
    struct jitlens_function batch[FUNCTIONS];
    assert_int_equal(jitlens_open(&options, &agent), JITLENS_OK);
    for (size_t i = 0, waiting = 0; i < FUNCTIONS; i++) {
        invent(&samples[i]);
        batch[waiting++] = samples[i].function;
        if (i + 1 == FUNCTIONS || !below(4)) {
            assert_int_equal(jitlens_register_functions(agent, batch, waiting), JITLENS_OK);
            waiting = 0;
        }
    }
    if (is_replayed) {
        assert_int_equal(jitlens_enable(agent, outputs), JITLENS_OK);
        assert_int_equal(jitlens_replay(agent, outputs), JITLENS_OK);
    }
    jitlens_close(agent);
}

static void test_the_command_reads_what_the_library_wrote(void **state)
{
    (void)state;
    char folder[] = "/tmp/jitlens-round-trip-XXXXXX", map[64], dump[96];
    assert_non_null(mkdtemp(folder));
    snprintf(map, sizeof map, "/tmp/perf-%d.map", getpid());
    snprintf(dump, sizeof dump, "%s/jit-%d.dump", folder, getpid());
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        random_state = seed << 32;
        write_files(folder, seed % 2);
        check_map(map);
        check_dump(dump);
        unlink(map);
        unlink(dump);
    }
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_command_reads_what_the_library_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
