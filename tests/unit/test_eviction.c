/* What an endless recording forgets of generated code, and what it must not. */
#include <stdio.h>
#include <unistd.h>

#include "support/must.h"
#include "target/eviction.h"
#include "unit.h"

enum {
    RECORD_SIZE = 8192,
    GENERATIONS = 40,
    HEAP_START = 0x100000,
    HEAP_SIZE = 1 << 14,
    LASTING_ADDRESS = 0x1000,
    UNDUMPED_ADDRESS = 0x2000,
    BYTECODE_ADDRESS = 0x900000
};

struct jit {
    struct jl_host host;
    struct jl_generated generated;
    struct jl_jitdump_file dump;
    struct jl_perf_map_file map;
    struct jl_mappings executable;
    uint64_t time;
};

static struct jl_generated_code list_in_map(struct jit *jit, uint64_t address, uint32_t size)
{
    uint64_t now = ++jit->time;
    struct jl_generated_code code = {.address = address,
                                     .size = size,
                                     .earliest = now,
                                     .latest = now,
                                     .serial = now,
                                     .name_hash = (uint32_t)now};
    jl_code_map_add(&jit->map.codes, &code);
    return code;
}

/* Notes code in the map and the dump. Its record is filled with ones. */
static uint64_t emit(struct jit *jit, uint64_t address, uint32_t size)
{
    struct jl_generated_code code = list_in_map(jit, address, size);
    char record[RECORD_SIZE];
    memset(record, 1, sizeof record);
    code.dump = &jit->dump.origin;
    code.load_offset = jit->dump.file.offset;
    code.load_size = sizeof record;
    assert_int_equal(pwrite(jit->dump.file.fd, record, sizeof record, (off_t)code.load_offset),
                     sizeof record);
    jit->dump.file.offset += sizeof record;
    jl_code_map_add(&jit->generated.dumped_codes, &code);
    return code.serial;
}

static void assert_alive(struct jit *jit, uint64_t address, uint64_t serial)
{
    struct jl_generated_code *code = jl_generated_find(&jit->generated, address, jit->time).code;
    assert_non_null(code);
    assert_int_equal(code->serial, serial);
    char record[RECORD_SIZE];
    assert_int_equal(pread(jit->dump.file.fd, record, sizeof record, (off_t)code->load_offset),
                     sizeof record);
    assert_null(memchr(record, 0, sizeof record));
}

/* Like a collector: new sizes, so new starts, with a header before each. Returns their number. */
static size_t fill_heap_anew(struct jit *jit)
{
    uint64_t addresses[HEAP_SIZE / 256], first_serial = jit->time + 1;
    size_t count = 0;
    for (uint64_t address = HEAP_START + 32; address < HEAP_START + HEAP_SIZE;) {
        uint32_t size = 256 + (uint32_t)(jl_hash_word(jit->time) % 700);
        emit(jit, addresses[count++] = address, size);
        address += size + 32;
    }
    jl_generated_evict(&jit->generated, &jit->executable, ++jit->time);
    for (size_t i = 0; i < count; i++)
        assert_alive(jit, addresses[i], first_serial + i);
    return count;
}

static void memory_and_disk_follow_the_live_code(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    assert_non_null(file);
    struct jit jit = {
        .generated = {.host = &jit.host, .map = &jit.map, .references = 1},
        .dump = {.file = {.host = &jit.host, .fd = fileno(file), .offset = 100, .is_ours = true},
                 .codes = &jit.generated.dumped_codes}};
    JL_PUSH(&jit.generated.dumps, &jit.dump);
    jit.generated.version = ++jit.host.last_serial;
    fill_heap_anew(&jit);
    uint64_t half_covered = emit(&jit, LASTING_ADDRESS, 0x100);
    uint64_t covering = emit(&jit, LASTING_ADDRESS + 0x80, 0x100);
    jl_mappings_add(&jit.executable, (struct jl_mapping){.end = BYTECODE_ADDRESS});
    list_in_map(&jit, UNDUMPED_ADDRESS, 0x100);
    list_in_map(&jit, BYTECODE_ADDRESS, 0x100);
    size_t alive = 0;
    for (int generation = 0; generation < GENERATIONS; generation++)
        alive = fill_heap_anew(&jit);

    assert_alive(&jit, LASTING_ADDRESS, half_covered);
    assert_alive(&jit, LASTING_ADDRESS + 0x80, covering);
    assert_int_equal(jit.map.codes.slots.count, 1);
    assert_non_null(jl_generated_find(&jit.generated, UNDUMPED_ADDRESS, jit.time).code);
    assert_in_range(jit.generated.dumped_codes.slots.count, alive, 2 * alive);
    struct stat status;
    assert_int_equal(fstat(jit.dump.file.fd, &status), 0);
    assert_in_range(status.st_blocks * 512, 1, status.st_size / 5);

    jl_code_map_deinit(&jit.generated.dumped_codes);
    jl_code_map_deinit(&jit.map.codes);
    free(jit.generated.dumps.items);
    jl_host_deinit(&jit.host);
    jl_mappings_deinit(&jit.executable);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(memory_and_disk_follow_the_live_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
