#include "runtimes/hotspot/aarch64/exits.h"

#include "runtimes/hotspot/aarch64/code.h"
#include "runtimes/hotspot/aarch64/machine.h"
#include "runtimes/hotspot/nmethods.h"

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_BRANCHES = 256,
    MAX_WAITING_PATHS = 32,
    FIRST_SCRATCH = 8, /* of the registers that the JVM's assembler keeps for itself */
    LAST_SCRATCH = 9
};

/* str x0, [x29, #8]: C1's stubs for exceptions put a handler in place of the return address. */
#define RETURN_TO_HANDLER 0xf90007a0u

struct exit_path {
    uint64_t pc;
    struct jl_arm_machine machine;
};

struct exit_search {
    const struct jl_jvm *jvm;
    const struct jl_blob *blob;
    unsigned budget;
    size_t branch_count, waiting_count;
    uint64_t branches[MAX_BRANCHES]; /* that have been passed */
    struct exit_path waiting[MAX_WAITING_PATHS];

    /* A jump out of the code need not be a tail call, so it counts only if no path returns. */
    bool has_jump;
    struct jl_arm_machine at_jump;
};

static bool knows_caller(struct jl_arm_machine *machine)
{
    machine->registers[JL_ARM_SP] = jl_arm_machine_read(machine, JL_ARM_SP);
    int link = (int)machine->registers[JL_ARM_LR].kind;
    return machine->registers[JL_ARM_SP].kind == JL_ARM_WORD_NUMBER &&
           (link == JL_ARM_WORD_NUMBER || link == JL_ARM_WORD_ON_STACK);
}

static bool has_lost_stack(const struct jl_arm_machine *machine)
{
    return machine->registers[JL_ARM_SP].kind == JL_ARM_WORD_UNKNOWN &&
           machine->registers[JL_ARM_FP].kind == JL_ARM_WORD_UNKNOWN;
}

/* Where a compiler has recorded a call, the frame is whole and has nothing on top of it. */
static bool drop_whole_frame(const struct jl_blob *blob, struct jl_arm_machine *machine)
{
    struct jl_arm_word sp = jl_arm_machine_read(machine, JL_ARM_SP);
    sp.number += blob->frame_size;
    machine->registers[JL_ARM_SP] = sp;
    machine->registers[JL_ARM_FP] = jl_arm_machine_load(machine, sp.number - 16);
    machine->registers[JL_ARM_LR] = jl_arm_machine_load(machine, sp.number - 8);
    return knows_caller(machine);
}

static bool is_new_branch(struct exit_search *search, uint64_t pc)
{
    for (size_t i = 0; i < search->branch_count; i++) {
        if (search->branches[i] == pc)
            return false;
    }
    if (search->branch_count == MAX_BRANCHES)
        return false;
    search->branches[search->branch_count++] = pc;
    return true;
}

static void note_jump_out(struct exit_search *search, struct jl_arm_machine *machine)
{
    /* C2's stub for exceptions goes on to a handler in its caller, with the pc of the call in x3.
     */
    if (strcmp(search->blob->name, "ExceptionBlob") == 0)
        machine->registers[JL_ARM_LR] = machine->registers[3];
    if (search->has_jump || !knows_caller(machine))
        return;
    search->has_jump = true;
    search->at_jump = *machine;
}

static void put_off(struct exit_search *search, struct exit_path *path, uint64_t target)
{
    if (!jl_range_holds(search->blob->range, target)) {
        note_jump_out(search, &path->machine);
        return;
    }
    if (search->waiting_count == MAX_WAITING_PATHS) { /* the later ones are nearer to an exit */
        search->waiting_count /= 2;
        memcpy(search->waiting, search->waiting + search->waiting_count,
               search->waiting_count * sizeof *path);
    }
    search->waiting[search->waiting_count++] = (struct exit_path){target, path->machine};
}

/* Takes no branch, and leaves those for later. On success the machine is as the caller will be. */
static bool follow(struct exit_search *search, struct exit_path *path)
{
    const struct jl_blob *blob = search->blob;
    struct jl_arm_machine *machine = &path->machine;
    for (; search->budget; search->budget--, path->pc += 4) {
        uint32_t word = jl_arm_blob_word(blob, path->pc);
        struct jl_effect effect = jl_arm_blob_effect(blob, path->pc);
        if (jl_blob_is_in_method_stubs(blob, path->pc))
            return drop_whole_frame(blob, machine);
        switch (effect.kind) {
        case JL_EFFECT_STOPS:
            return false;
        case JL_EFFECT_RETURNS:
            return knows_caller(machine);
        case JL_EFFECT_CALLS:
            if (jl_nmethod_has_scope_at(search->jvm, blob, path->pc + 4))
                return drop_whole_frame(blob, machine);
            jl_arm_machine_call(machine);
            break;
        case JL_EFFECT_BRANCHES:
        case JL_EFFECT_JUMPS:
            /* A path that has switched stacks must leave the branch to one that has not. */
            if (has_lost_stack(machine) || !is_new_branch(search, path->pc))
                return false;
            put_off(search, path, path->pc + (uint64_t)effect.distance);
            if (effect.kind == JL_EFFECT_JUMPS)
                return false;
            break;
        case JL_EFFECT_JUMPS_AWAY:
            /* A computed jump leads into what follows it, with the same frame. */
            if (machine->registers[word >> 5 & 31].kind == JL_ARM_WORD_IN_CODE)
                break;
            note_jump_out(search, machine);
            return false;
        default:
            if (blob->kind == JL_BLOB_ADAPTER && jl_arm_hands_over_sp(word))
                return knows_caller(machine);
            if (word != RETURN_TO_HANDLER && !jl_arm_machine_run(machine, word))
                return false;
        }
    }
    return false;
}

static uint64_t value_of(struct jl_java_stack *stack, struct jl_arm_word word)
{
    if (word.kind == JL_ARM_WORD_ON_STACK)
        return jl_java_stack_word(stack, word.number);
    return word.kind == JL_ARM_WORD_NUMBER ? word.number : 0;
}

static bool is_word_at(struct jl_arm_word word, uint64_t address)
{
    return word.kind == JL_ARM_WORD_ON_STACK && word.number == address;
}

static void describe_exit(struct jl_java_stack *stack, const struct jl_blob *blob,
                          const struct jl_arm_machine *machine, struct jl_arm_exit *found)
{
    const struct jl_cpu *cpu = stack->walk->cpu;
    struct jl_arm_word fp = machine->registers[JL_ARM_FP], link = machine->registers[JL_ARM_LR];
    uint64_t sp = machine->registers[JL_ARM_SP].number;
    *found = (struct jl_arm_exit){
        .caller = {jl_walk_code_address(stack->walk, value_of(stack, link)), sp,
                   value_of(stack, fp)},
        .is_from_whole_frame = sp == jl_walk_sp(stack->walk) + blob->frame_size &&
                               is_word_at(fp, sp - 16) && is_word_at(link, sp - 8)};
    for (unsigned i = 0; blob->kind == JL_BLOB_STUB && i < JL_REGISTER_COUNT; i++) {
        if (!(cpu->callee_saved >> i & 1))
            continue;
        struct jl_arm_word word = jl_arm_machine_read(machine, i);
        if (word.kind == JL_ARM_WORD_NUMBER)
            jl_register_set(&found->preserved, i, word.number);
    }
}

/* The sample may have come in the middle of a computed jump. */
static void note_addresses_in_code(const struct jl_blob *blob, struct jl_arm_machine *machine)
{
    for (unsigned i = FIRST_SCRATCH; i <= LAST_SCRATCH; i++) {
        if (jl_range_holds(blob->range, machine->registers[i].number))
            machine->registers[i].kind = JL_ARM_WORD_IN_CODE;
    }
}

bool jl_arm_find_exit(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                      struct jl_arm_exit *found)
{
    /* The arrays are large, and only what is counted in them is read. */
    struct jl_arm_stores stores;
    struct exit_search search;
    search.jvm = stack->jvm;
    search.blob = site->blob;
    search.budget = MAX_INSTRUCTIONS;
    search.branch_count = search.waiting_count = 0;
    search.has_jump = false;

    struct exit_path path = {site->pc.address};
    jl_arm_machine_init(&path.machine, &stack->walk->registers, stack->walk->memory, &stores);
    if (site->blob->kind == JL_BLOB_COMPILED || site->blob->kind == JL_BLOB_STUB)
        note_addresses_in_code(site->blob, &path.machine);
    while (!follow(&search, &path)) {
        if (search.waiting_count) {
            path = search.waiting[--search.waiting_count];
        } else if (search.has_jump) {
            path.machine = search.at_jump;
            break;
        } else {
            return false;
        }
    }
    describe_exit(stack, site->blob, &path.machine, found);
    return true;
}
