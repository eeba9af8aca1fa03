/*
 * A state's id is its thread's pthread_t, which is the thread pointer or lies just below it.
 * CPython keeps the state under one of the first thread keys. Where the C library has those
 * elsewhere, CPython's lists are searched.
 */
#include "runtimes/python/thread_state.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    KEY_SLOT_SIZE = 16,
    KEYS_TRIED = 4,
    MAX_SEARCHES = 64,
    MAX_LIST_STEPS = 1 << 14,
    MAX_STACK_SIZE = 1 << 30
};

static uint32_t noted_size(const struct jl_python_layout *layout)
{
    return layout->thread.id + WORD;
}

static bool is_id_of(const struct jl_python_threads *threads, uint64_t id, uint64_t thread_pointer)
{
    return id && thread_pointer - id <= threads->cpu.max_block_distance;
}

static bool is_state_of(const struct jl_python_threads *threads, struct jl_python_memory *sample,
                        uint64_t state, uint64_t thread_pointer)
{
    return state && is_id_of(threads, jl_python_word(sample, state + sample->layout->thread.id),
                             thread_pointer);
}

static bool knows_block_distance(const struct jl_python_threads *threads)
{
    return threads->block_distance || !threads->cpu.max_block_distance;
}

/* From the thread pointer, or 0 if it is not known. */
static int64_t first_key_slot(const struct jl_python_threads *threads)
{
    return knows_block_distance(threads) ? (int64_t)threads->cpu.first_key - threads->block_distance
                                         : 0;
}

uint64_t jl_python_own_thread_state(const struct jl_python_threads *threads,
                                    struct jl_python_memory *sample, uint64_t thread_pointer)
{
    const struct jl_memory *memory = sample->from.sample;
    uint64_t first_slot = (uint64_t)first_key_slot(threads);
    if (!thread_pointer)
        return 0;
    for (size_t i = 0; i < memory->note_count; i++)
        if (memory->notes[i].size == noted_size(sample->layout) &&
            is_state_of(threads, sample, memory->notes[i].address, thread_pointer))
            return memory->notes[i].address;
    for (uint64_t key = 0; memory->read && first_slot && key < KEYS_TRIED; key++) {
        uint64_t state = jl_python_word(sample, thread_pointer + first_slot + key * KEY_SLOT_SIZE);
        if (is_state_of(threads, sample, state, thread_pointer))
            return state;
    }
    return 0;
}

/* A thread's control block lies just above its stack. The first thread's does not, and is last. */
uint64_t jl_python_search_thread_states(const struct jl_python_threads *threads,
                                        struct jl_python_memory *sample, uint64_t thread_pointer,
                                        uint64_t sp)
{
    const struct jl_python_layout *layout = sample->layout;
    uint64_t nearest = 0, distance = MAX_STACK_SIZE, last = 0;
    unsigned steps = 0;
    for (uint64_t interpreter = jl_python_word(sample, layout->runtime + layout->first_interpreter);
         interpreter && steps++ < MAX_LIST_STEPS;
         interpreter = jl_python_word(sample, interpreter + layout->interpreter.next)) {
        for (uint64_t state =
                 jl_python_word(sample, interpreter + layout->interpreter.first_thread);
             state && steps++ < MAX_LIST_STEPS;
             state = jl_python_word(sample, state + layout->thread.next)) {
            uint64_t id = jl_python_word(sample, state + layout->thread.id);
            if (is_id_of(threads, id, thread_pointer))
                return state;
            if (id - sp < distance) {
                distance = id - sp;
                nearest = state;
            }
            last = id && id < sp ? state : 0;
        }
    }
    return thread_pointer ? 0 : nearest ? nearest : last;
}

bool jl_python_learn_block_distance(struct jl_python_threads *threads, struct jl_python_memory *now,
                                    uint64_t thread_pointer)
{
    if (knows_block_distance(threads) || !thread_pointer)
        return false;
    uint64_t state = jl_python_own_thread_state(threads, now, thread_pointer);
    if (!state && threads->search_count++ < MAX_SEARCHES)
        state = jl_python_search_thread_states(threads, now, thread_pointer, 0);
    uint64_t id = state ? jl_python_word(now, state + now->layout->thread.id) : 0;
    if (is_id_of(threads, id, thread_pointer))
        threads->block_distance = (uint32_t)(thread_pointer - id);
    return threads->block_distance;
}

static void plan_test(const struct jl_python_threads *threads, struct jl_plan_builder *plan,
                      uint8_t id, struct jl_plan_label found)
{
    if (knows_block_distance(threads)) {
        jl_plan_jump_if_equal(plan, id, JL_PLAN_THREAD_POINTER, -(int64_t)threads->block_distance,
                              found);
        return;
    }
    jl_plan_subtract(plan, id, JL_PLAN_THREAD_POINTER, 1);
    jl_plan_add(plan, id, JL_PLAN_ZERO, threads->cpu.max_block_distance);
    jl_plan_jump_if_below(plan, id, JL_PLAN_ZERO, threads->cpu.max_block_distance, found);
}

void jl_python_plan_thread_state(const struct jl_python_threads *threads,
                                 const struct jl_python_layout *layout,
                                 struct jl_plan_builder *plan)
{
    uint8_t state = jl_plan_new_variable(plan), id = jl_plan_new_variable(plan);
    uint8_t interpreter = jl_plan_new_variable(plan);
    struct jl_plan_label found = jl_plan_new_label(plan),
                         each_interpreter = jl_plan_new_label(plan);
    struct jl_plan_label each_thread = jl_plan_new_label(plan);
    int64_t first_slot = first_key_slot(threads);
    for (int64_t key = 0; first_slot && key < KEYS_TRIED; key++) {
        jl_plan_load(plan, state, JL_PLAN_THREAD_POINTER, first_slot + key * KEY_SLOT_SIZE);
        jl_plan_load(plan, id, state, layout->thread.id);
        plan_test(threads, plan, id, found);
    }
    jl_plan_load(plan, interpreter, JL_PLAN_ZERO,
                 (int64_t)(layout->runtime + layout->first_interpreter));
    jl_plan_bind(plan, each_interpreter);
    jl_plan_load(plan, state, interpreter, layout->interpreter.first_thread);
    jl_plan_jump_if_equal(plan, interpreter, JL_PLAN_ZERO, 0, found);
    jl_plan_load(plan, interpreter, interpreter, layout->interpreter.next);
    jl_plan_bind(plan, each_thread);
    jl_plan_jump_if_equal(plan, state, JL_PLAN_ZERO, 0, each_interpreter);
    jl_plan_load(plan, id, state, layout->thread.id);
    plan_test(threads, plan, id, found);
    jl_plan_load(plan, state, state, layout->thread.next);
    jl_plan_jump(plan, each_thread);
    jl_plan_bind(plan, found);
    jl_plan_note(plan, state, 0, noted_size(layout));
}
