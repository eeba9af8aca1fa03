/* The reader of ../interpreter.c. This folder is all that jitlens is told about that program. */
#include "base/text.h"
#include "capture/plan_builder.h"
#include "layout.h"
#include "runtimes/ops.h"
#include "runtimes/runtime.h"
#include "symbols/image.h"

#define STACK_VARIABLE "toy_stack"
#define GAP UINT32_MAX /* an object that is no function */

struct reader {
    const struct jl_runtime_host *host;
    bool has_vm;
    struct toy_vm vm; /* a copy, so that names outlast the process */
};

static bool is_program(const struct jl_image *program)
{
    int32_t offset;
    return jl_image_thread_local(program, STACK_VARIABLE, &offset);
}

static void *attach(const struct jl_runtime_host *host)
{
    return jl_must_copy(&(struct reader){host}, sizeof(struct reader));
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct jl_runtime_host *host = ((struct reader *)state)->host;
    int32_t offset;
    if (!host->find_thread_local(host->context, STACK_VARIABLE, &offset))
        return;
    uint8_t stack = jl_plan_new_variable(plan), end = jl_plan_new_variable(plan);
    jl_plan_load(plan, stack, JL_PLAN_THREAD_POINTER, offset);
    jl_plan_load(plan, end, stack, offsetof(struct toy_stack, end));
    jl_plan_copy(plan, stack, end, 0);
}

static bool owns(void *state, struct jl_pc pc)
{
    const struct jl_runtime_host *host = ((struct reader *)state)->host;
    struct jl_range code;
    const char *name = host->raw_name_at(host->context, jl_pc_for_lookup(pc), &code);
    return name && jl_starts_with(name, "toy_eval");
}

static bool read_vm(struct reader *reader)
{
    const struct jl_runtime_host *host = reader->host;
    struct toy_vm *vm = &reader->vm;
    if (reader->has_vm)
        return true;
    if (!host->read(host->context, host->find_symbol(host->context, "toy_vm"), vm, sizeof *vm) ||
        vm->instruction_count > TOY_MAX_INSTRUCTIONS)
        return false;
    vm->file[TOY_PATH_SIZE - 1] = '\0';
    for (size_t i = 0; i < vm->instruction_count; i++)
        vm->instructions[i].operand[TOY_NAME_SIZE - 1] = '\0';
    return reader->has_vm = true;
}

/* Script frames change all the time, so they come from the sample and never from the host. */
static enum jl_ending give_frames(const struct toy_vm *vm, const struct jl_walk *walk,
                                  struct jl_runtime_output *output)
{
    uint64_t first = vm->stack + offsetof(struct toy_stack, frames), end;
    struct toy_frame frame;
    if (!jl_memory_word(walk->memory, vm->stack + offsetof(struct toy_stack, end), &end))
        return JL_END_OTHER_STACK;
    if ((end - first) / sizeof frame > TOY_MAX_FRAMES || (end - first) % sizeof frame)
        return JL_END_CHECK_FAILED;
    for (; end > first; end -= sizeof frame) {
        if (!jl_memory_read(walk->memory, end - sizeof frame, &frame, sizeof frame))
            return JL_END_OTHER_STACK;
        if (frame.native_sp > jl_walk_sp(walk))
            break;
        if (frame.native_sp < jl_walk_sp(walk))
            continue;
        if (frame.function > frame.instruction || frame.instruction >= vm->instruction_count)
            return JL_END_CHECK_FAILED;
        jl_give_frame(output, frame.function, frame.instruction, 0);
    }
    return JL_STEPPED;
}

/* The binary's own table steps over toy_eval, unless its script frames are damaged. */
static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct reader *reader = state;
    *ending = read_vm(reader) ? give_frames(&reader->vm, walk, output) : JL_END_OTHER_STACK;
    if (*ending == JL_END_OTHER_STACK) {
        jl_give_frame(output, GAP, 0, 0);
        walk->has_gap = true;
    }
    return *ending == JL_END_CHECK_FAILED;
}

static bool symbolize(void *state, uint32_t function, uint64_t instruction,
                      struct jl_frame_description *description)
{
    const struct toy_vm *vm = &((struct reader *)state)->vm;
    if (function == GAP) {
        description->gap = "script frames";
        return true;
    }
    const struct toy_instruction *definition = &vm->instructions[function];
    description->address = function;
    description->size = vm->instruction_count - function;
    description->offset = (uint32_t)instruction - function;
    description->tier = JL_TIER_INTERPRETED;
    description->places[description->place_count++] = (struct jl_source_place){
        definition->operand, vm->file, definition->line, vm->instructions[instruction].line};
    return true;
}

const struct jl_runtime jl_toy_runtime = {
    .name = "Toy",
    .is_program = is_program,
    .ops = &(const struct jl_runtime_ops){attach, free, plan_capture, owns, unwind, symbolize},
};
