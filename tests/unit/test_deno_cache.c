#include "symbolize/deno_cache.h"
#include "target/binary.h"
#include "unit.h"

static void only_a_program_that_is_mapped_is_read(void **state)
{
    (void)state;
    char path[] = "/usr/bin/deno";
    struct jl_binary deno = {.path = path};
    struct jl_address_space space = {.mappings.program = &deno};
    jl_mappings_add(&space.mappings, (struct jl_mapping){0x1000, 0x2000, 0, &deno});
    assert_true(jl_is_translated_by_deno(&space, "/app/main.ts"));
    assert_false(jl_is_translated_by_deno(&space, "/app/main.js"));
    assert_false(jl_is_translated_by_deno(&space, NULL));

    /* A sweep may free the binary from here on. */
    jl_mappings_add(&space.mappings, (struct jl_mapping){0x1000, 0x2000});
    assert_false(jl_is_translated_by_deno(&space, "/app/main.ts"));
    jl_mappings_deinit(&space.mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_program_that_is_mapped_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
