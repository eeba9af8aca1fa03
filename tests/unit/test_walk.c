/* What a walk remembers of sites must not outlast the state of the address space. */
#include <stdlib.h>

#include "unit.h"
#include "unwind/walk.h"

enum {
    LEAF = 0x1000,
    CALLER = 0x2000,
    STACK = 0x8000
};

struct space {
    struct jl_walk_callbacks callbacks;
    bool looks_ahead;
    uint32_t label_ahead;
};

static bool label_by_generation(void *context, struct jl_pc pc, struct jl_site *site)
{
    (void)pc;
    site->label = (uint32_t)((struct space *)context)->callbacks.generation;
    return true;
}

static enum jl_ending step_to_caller(void *context, struct jl_walk *walk, struct jl_site site)
{
    struct space *space = context;
    (void)site;
    if (walk->registers.pc.address == CALLER)
        return JL_END_ROOT;
    walk->registers.pc = (struct jl_pc){CALLER, true};
    jl_register_set(&walk->registers, walk->cpu->sp, STACK + 16);
    if (space->looks_ahead) {
        struct jl_frame frame;
        struct jl_walk ahead = {walk->cpu, walk->memory, walk->registers, &frame, 0, 1};
        assert_int_equal(jl_walk_run(&ahead, &space->callbacks), JL_END_ROOT);
        space->label_ahead = frame.label;
    }
    return JL_STEPPED;
}

static void walk_from_leaf(struct space *space)
{
    struct jl_frame frames[2];
    struct jl_memory memory = {0};
    struct jl_walk walk = {jl_cpu_for(JL_ARCH_X86_64), &memory, {.pc = {LEAF}}, frames, 0, 2};
    jl_register_set(&walk.registers, walk.cpu->sp, STACK);
    assert_int_equal(jl_walk_run(&walk, &space->callbacks), JL_END_ROOT);
    assert_int_equal(frames[1].label, space->callbacks.generation);
}

static void a_look_ahead_sees_the_present_generation(void **state)
{
    (void)state;
    struct jl_site_cache *cache = calloc(1, sizeof *cache);
    struct space space = {{&space, label_by_generation, step_to_caller, cache, 1}};
    for (size_t i = 0; i < JL_COUNT_OF(cache->trails); i++)
        walk_from_leaf(&space);
    space.callbacks.generation = 2;
    space.looks_ahead = true;
    walk_from_leaf(&space);
    assert_int_equal(space.label_ahead, 2);
    free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_look_ahead_sees_the_present_generation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
