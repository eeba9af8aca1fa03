/* The indexed structures of an address space, against the slow and obvious way, on seeded input. */
#include "target/code_map.h"
#include "target/mappings.h"
#include "unit.h"

static uint64_t next_random(uint64_t below)
{
    static uint64_t counter;
    return jl_hash_word(++counter) % below;
}

enum {
    CODE_COUNT = 3000,
    CODE_SPAN = 1 << 17
};

static uint64_t serial_by_scanning(const struct jl_generated_code *codes, uint64_t address,
                                   uint64_t time)
{
    for (size_t i = CODE_COUNT; i-- > 0;) {
        if (codes[i].earliest <= time && address - codes[i].address < codes[i].size)
            return codes[i].serial;
    }
    return 0;
}

static void assert_lookups_from(const struct jl_code_map *map,
                                const struct jl_generated_code *codes, uint64_t from)
{
    for (int i = 0; i < 5000; i++) {
        uint64_t address = next_random(CODE_SPAN), time = from + next_random(CODE_COUNT + 1 - from);
        struct jl_code_match match = jl_code_map_find(map, address, time);
        assert_int_equal(match.code && !match.is_early ? match.code->serial : 0,
                         serial_by_scanning(codes, address, time));
    }
}

static void the_newest_code_made_by_then_wins(void **state)
{
    (void)state;
    static struct jl_generated_code codes[CODE_COUNT];
    struct jl_code_map map = {0};
    for (uint64_t i = 0; i < CODE_COUNT; i++) {
        uint64_t address = next_random(CODE_SPAN / 128) * 128;
        /* Code at one address never shrinks here, so pruning must not change any later answer. */
        uint32_t size =
            (uint32_t)(1 + i / 100 + jl_hash_word(address) % (address % 1024 ? 300 : 20000));
        codes[i] = (struct jl_generated_code){
            .address = address, .size = size, .earliest = i + 1, .latest = i + 1, .serial = i + 1};
        jl_code_map_add(&map, &codes[i]);
    }
    assert_lookups_from(&map, codes, 0);

    size_t superseded = map.superseded_count;
    jl_code_map_prune(&map, 0, CODE_COUNT / 2);
    assert_true(map.superseded_count < superseded * 3 / 4);
    assert_lookups_from(&map, codes, CODE_COUNT / 2);
    jl_code_map_deinit(&map);
}

static void a_mapping_replaces_only_what_it_covers(void **state)
{
    (void)state;
    enum {
        SPAN = 500
    };
    struct jl_mapping expected[SPAN] = {{0}};
    struct jl_mappings mappings = {0};
    for (int round = 0; round < 2000; round++) {
        uint64_t start = next_random(SPAN), end = start + next_random(round % 20 ? 8 : 200);
        struct jl_mapping mapping = {start, JL_MIN(end, (uint64_t)SPAN), next_random(3) + start,
                                     (struct jl_binary *)(uintptr_t)(8 * next_random(3))};
        jl_mappings_add(&mappings, mapping);
        for (uint64_t address = start; address < mapping.end; address++)
            expected[address] = mapping;
        for (uint64_t address = 0; address < SPAN; address++) {
            const struct jl_mapping *found = jl_mappings_find(&mappings, address);
            assert_int_equal(found != NULL, expected[address].end != 0);
            if (found)
                assert_ptr_equal(found->binary, expected[address].binary);
            if (found && found->binary)
                assert_int_equal(found->offset - found->start,
                                 expected[address].offset - expected[address].start);
        }
    }
    jl_mappings_deinit(&mappings);
}

static void a_map_survives_removals(void **state)
{
    (void)state;
    uint64_t expected[300] = {0};
    struct jl_map map = {0};
    for (int round = 0; round < 50000; round++) {
        uint64_t key = next_random(JL_COUNT_OF(expected));
        assert_int_equal(jl_map_get(&map, key), expected[key]);
        expected[key] = next_random(3);
        if (expected[key])
            assert_true(jl_map_put(&map, key, expected[key]));
        else
            jl_map_remove(&map, key);
    }
    jl_map_deinit(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_code_made_by_then_wins),
        cmocka_unit_test(a_mapping_replaces_only_what_it_covers),
        cmocka_unit_test(a_map_survives_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
