/*
 * A thread-local points to the context. A stripped build does not say which, so the binary's few
 * are tried in turn: a context is what its own thread points back to. They are tried from the last,
 * since an earlier one holds the thread, which would pass that test too.
 */
#include "runtimes/ruby/context.h"

enum {
    WORD = 8,
    VM_STACK = 0,
    VM_STACK_WORDS = 8,
    FRAME = 16,
    TAG = 24,
    THREAD = 48,
    NOTED_SIZE = 200,
    MAX_VM_STACK_WORDS = 1 << 28,
    NEAR_BASE = 512 << 10,
    ROOT_FRAMES_SIZE = 2048,
    MAX_BLOCK_DISTANCE = 1 << 22, /* from the thread pointer; no heap lies lower */
    MAX_SEARCHED_WORDS = 1024
};

bool jl_ruby_read_context(const struct jl_ruby_vm *vm, const struct jl_memory *sample,
                          uint64_t address, struct jl_ruby_context *context)
{
    unsigned char fields[NOTED_SIZE];
    if (!address || address % WORD ||
        !jl_sampled_read(&(struct jl_sampled_memory){sample}, address, fields, sizeof fields))
        return false;
    uint64_t stack = jl_word_in(fields, VM_STACK), words = jl_word_in(fields, VM_STACK_WORDS);
    uint64_t base = jl_word_in(fields, vm->layout->machine_stack);
    uint64_t size = jl_word_in(fields, vm->layout->machine_stack + 2 * WORD);
    *context = (struct jl_ruby_context){{jl_word_in(fields, FRAME), stack + words * WORD},
                                        {base - JL_MIN(base, size), base},
                                        jl_word_in(fields, TAG),
                                        jl_word_in(fields, THREAD)};
    return stack && words < MAX_VM_STACK_WORDS && stack <= context->frames.start &&
           context->frames.start < context->frames.end &&
           (context->frames.end - context->frames.start) % vm->layout->frame_size == 0;
}

static bool is_current(const struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                       uint64_t address, struct jl_ruby_context *context)
{
    return jl_ruby_read_context(vm, sample->sample, address, context) &&
           jl_sampled_word(sample, context->thread + vm->layout->thread.context) == address;
}

static uint64_t find_block(const struct jl_ruby_binary *binary, struct jl_sampled_memory *sample,
                           uint64_t thread_pointer)
{
    uint64_t slot = binary->module_slot;
    if (binary->descriptor_slot) {
        slot = jl_sampled_word(sample, binary->descriptor_slot);
        if (slot < MAX_BLOCK_DISTANCE)
            return thread_pointer + slot - binary->descriptor_offset;
    }
    uint64_t module = slot ? jl_sampled_word(sample, slot) : 1;
    uint64_t table = jl_sampled_word(sample, thread_pointer + (uint64_t)binary->block_table);
    return jl_sampled_word(sample, table + module * binary->block_entry_size);
}

static bool search_thread_locals(const struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                 uint64_t thread_pointer, struct jl_ruby_context *context)
{
    const struct jl_ruby_binary *binary = &vm->binary;
    uint64_t block = find_block(binary, sample, thread_pointer);
    for (uint32_t end = binary->block_size; block && end; end -= WORD)
        if (is_current(vm, sample, jl_sampled_word(sample, block + end - WORD), context))
            return true;
    return false;
}

/* Of a sleeping thread only the stack pointer may be known. Evaluators keep the context there. */
static bool search_stack(const struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                         const struct jl_walk *walk, struct jl_ruby_context *context)
{
    unsigned searched = 0;
    for (const struct jl_frame *frame = walk->frames; frame + 1 < walk->frames + walk->count;
         frame++) {
        if (!jl_range_holds(vm->binary.code, frame->pc.address))
            continue;
        for (uint64_t at = frame->sp; at < frame[1].sp && searched++ < MAX_SEARCHED_WORDS;
             at += WORD)
            if (is_current(vm, sample, jl_sampled_word(sample, at), context) &&
                jl_range_holds(context->machine_stack, frame->sp))
                return true;
    }
    return false;
}

static bool find_any_context(const struct jl_ruby_vm *vm, const struct jl_walk *walk,
                             uint64_t thread_pointer, struct jl_ruby_context *context)
{
    const struct jl_memory *memory = walk->memory;
    struct jl_sampled_memory sample = {memory};
    for (size_t i = 0; i < memory->note_count; i++)
        if (memory->notes[i].size == NOTED_SIZE &&
            jl_ruby_read_context(vm, memory, memory->notes[i].address, context))
            return true;
    return memory->read &&
           (thread_pointer ? search_thread_locals(vm, &sample, thread_pointer, context)
                           : search_stack(vm, &sample, walk, context));
}

bool jl_ruby_find_context(const struct jl_ruby_vm *vm, const struct jl_walk *walk,
                          uint64_t thread_pointer, struct jl_ruby_context *context)
{
    if (!find_any_context(vm, walk, thread_pointer, context))
        return false;
    for (size_t i = 0; i < walk->count; i++)
        if (jl_range_holds(context->machine_stack, walk->frames[i].sp))
            return true;
    return false;
}

static void plan_block(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan, uint8_t block,
                       uint8_t scratch)
{
    const struct jl_ruby_binary *binary = &vm->binary;
    struct jl_plan_label done = jl_plan_new_label(plan);
    bool has_number = binary->module_slot || binary->descriptor_slot;
    if (binary->descriptor_slot) {
        jl_plan_load(plan, scratch, JL_PLAN_ZERO, (int64_t)binary->descriptor_slot);
        jl_plan_set(plan, block, JL_PLAN_THREAD_POINTER, -(int64_t)binary->descriptor_offset);
        jl_plan_add(plan, block, scratch, 0);
        jl_plan_jump_if_below(plan, scratch, JL_PLAN_ZERO, MAX_BLOCK_DISTANCE, done);
        jl_plan_load(plan, scratch, scratch, 0);
    } else if (binary->module_slot) {
        jl_plan_load(plan, scratch, JL_PLAN_ZERO, (int64_t)binary->module_slot);
    }
    jl_plan_load(plan, block, JL_PLAN_THREAD_POINTER, binary->block_table);
    if (has_number)
        jl_plan_subtract(plan, block, scratch, -(int64_t)binary->block_entry_size);
    jl_plan_load(plan, block, block, has_number ? 0 : binary->block_entry_size);
    jl_plan_bind(plan, done);
}

/*
 * A fiber has a stack of its own. Before 3.3 a thread has its VM stack, of 1 MB, between its first
 * native frames and the rest.
 */
static void plan_machine_stack(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan,
                               uint8_t vm_stack_end, uint8_t scratch)
{
    struct jl_plan_label away = jl_plan_new_label(plan), done = jl_plan_new_label(plan);
    uint8_t sp = (uint8_t)vm->host->cpu->sp;
    jl_plan_jump_if_below(plan, JL_PLAN_STACK_BASE, sp, 0, away);
    jl_plan_jump_if_below(plan, JL_PLAN_STACK_BASE, sp, NEAR_BASE, done);
    jl_plan_bind(plan, away);
    jl_plan_pick(plan, scratch, vm->layout->machine_stack);
    jl_plan_end_stack(plan, scratch, ROOT_FRAMES_SIZE);
    jl_plan_copy(plan, vm_stack_end, vm_stack_end, ROOT_FRAMES_SIZE);
    jl_plan_bind(plan, done);
}

void jl_ruby_plan_context(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan, uint8_t frame,
                          uint8_t end, struct jl_plan_label none)
{
    uint8_t block = jl_plan_new_variable(plan), slot = jl_plan_new_variable(plan);
    uint8_t context = jl_plan_new_variable(plan), scratch = jl_plan_new_variable(plan);
    struct jl_plan_label each = jl_plan_new_label(plan), found = jl_plan_new_label(plan);
    plan_block(vm, plan, block, scratch);
    jl_plan_set(plan, slot, block, vm->binary.block_size);
    jl_plan_bind(plan, each);
    jl_plan_jump_if_equal(plan, slot, block, 0, none);
    jl_plan_set(plan, slot, slot, -WORD);
    jl_plan_load(plan, context, slot, 0);
    jl_plan_jump_if_equal(plan, context, JL_PLAN_ZERO, 0, each);
    jl_plan_load(plan, scratch, context, THREAD);
    jl_plan_load(plan, scratch, scratch, vm->layout->thread.context);
    jl_plan_jump_if_equal(plan, scratch, context, 0, found);
    jl_plan_jump(plan, each);

    jl_plan_bind(plan, found);
    jl_plan_note(plan, context, 0, NOTED_SIZE);
    jl_plan_pick(plan, scratch, VM_STACK_WORDS);
    jl_plan_set(plan, end, JL_PLAN_ZERO, MAX_VM_STACK_WORDS);
    jl_plan_jump_if_below(plan, end, scratch, 0, each);
    jl_plan_pick(plan, frame, FRAME);
    jl_plan_pick(plan, end, VM_STACK);
    jl_plan_subtract(plan, end, scratch, -WORD);
    plan_machine_stack(vm, plan, end, scratch);
}

char *jl_ruby_thread_name(const struct jl_ruby_vm *vm, uint64_t thread)
{
    const struct jl_ruby_layout *layout = vm->layout;
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    /* M:N threads take turns on the kernel's. */
    if (layout->thread.coroutine && jl_sampled_word(&now, thread + layout->thread.coroutine))
        return NULL;
    return jl_ruby_string(layout, &now, jl_sampled_word(&now, thread + layout->thread.name));
}
