/*
 * Go's tables describe every frame but those of a few routines in assembly, which move a thread
 * between a goroutine's stack and the system stack. This steps over those.
 */
#include "runtimes/go/cpu.h"
#include "runtimes/go/idioms.h"
#include "runtimes/runtime.h"
#include "symbols/image.h"

enum {
    MAX_ROUTINE_SIZE = 1024
};

enum routine_kind {
    /* These change stacks. */
    SYSTEMSTACK,
    ASMCGOCALL,
    CGOCALLBACK,
    MORESTACK,
    MCALL,
    GOGO,
    /* These may, and keep the old sp in a register. */
    TIME_NOW,
    NANOTIME,
    GETRANDOM,
    RACECALL,
    /* These do not. */
    SIGRETURN,
    SIGRETURN_SINCE_1_21,
    CROSSCALL2,
    ASYNC_PREEMPT,
    SIGPANIC_ENTRY,
    SIGPANIC,
    GOEXIT,
    MSTART,
    RT0_GO,
    ROUTINE_COUNT
};

struct routine {
    struct jl_range code; /* empty until a sample has met it */
    struct jl_go_switch change;
};

struct go_reader {
    const struct jl_runtime_host *host;
    const struct jl_go_cpu *cpu;
    struct jl_go_layout layout;
    struct jl_range schedule, execute;
    struct routine routines[ROUTINE_COUNT];
};

static struct jl_piece read_routine(const struct jl_runtime_host *host, struct jl_range code,
                                    unsigned char bytes[MAX_ROUTINE_SIZE])
{
    size_t size = JL_MIN(code.end - code.start, (uint64_t)MAX_ROUTINE_SIZE);
    return (struct jl_piece){code.start, host->read_code(host->context, code.start, bytes, size),
                             bytes};
}

static enum routine_kind known_kind_at(const struct go_reader *reader, uint64_t address)
{
    enum routine_kind kind = 0;
    while (kind < ROUTINE_COUNT && !jl_range_holds(reader->routines[kind].code, address))
        kind++;
    return kind;
}

static enum jl_ending step_by_table(const struct go_reader *reader, struct jl_walk *walk)
{
    const struct jl_runtime_host *host = reader->host;
    const struct jl_rule *rule =
        host->table_rule(host->context, jl_pc_for_lookup(walk->registers.pc));
    return rule ? jl_walk_step(walk, rule) : JL_END_NO_RULE;
}

/* The table counts from where the routine's sp was before it left that stack. */
static enum jl_ending step_from(const struct go_reader *reader, struct jl_walk *walk, uint64_t sp)
{
    struct jl_registers before = walk->registers;
    jl_register_set(&walk->registers, walk->cpu->sp, sp);
    enum jl_ending ending = step_by_table(reader, walk);
    if (ending == JL_STEPPED)
        walk->method = JL_BY_RUNTIME;
    else
        walk->registers = before;
    return ending;
}

static enum jl_ending step_on_goroutine(const struct go_reader *reader, struct jl_walk *walk,
                                        const struct jl_go_thread *thread, uint64_t sp)
{
    return jl_range_holds(thread->goroutine.stack, sp) ? step_from(reader, walk, sp)
                                                       : JL_END_STACK_SWITCH;
}

static enum jl_ending step_systemstack(const struct go_reader *reader, struct jl_walk *walk,
                                       const struct jl_go_thread *thread)
{
    return step_on_goroutine(reader, walk, thread, thread->goroutine.saved_sp);
}

/* The goroutine's saved sp is that of its innermost call to C, which need not be this one. */
static enum jl_ending step_asmcgocall(const struct go_reader *reader, struct jl_walk *walk,
                                      const struct jl_go_thread *thread)
{
    const struct jl_go_switch *change = &reader->routines[ASMCGOCALL].change;
    if (walk->registers.pc.address < change->depth_stored)
        return step_on_goroutine(reader, walk, thread,
                                 walk->registers.value[reader->cpu->registers.cgo_sp]);
    uint64_t slot = jl_walk_sp(walk) + change->depth_slot, depth;
    return jl_memory_word(walk->memory, slot, &depth)
               ? step_on_goroutine(reader, walk, thread, thread->goroutine.stack.end - depth)
               : jl_walk_missed(walk, slot);
}

/*
 * The system stack's saved sp is that of the innermost callback. Each callback's frame begins with
 * the one before, so this follows as many links as the walk has passed callbacks.
 */
static enum jl_ending step_cgocallback(const struct go_reader *reader, struct jl_walk *walk,
                                       const struct jl_go_thread *thread)
{
    const struct routine *routine = &reader->routines[CGOCALLBACK];
    uint64_t sp = thread->system.saved_sp;
    for (const struct jl_frame *inner = walk->frames; inner + 1 < walk->frames + walk->count;
         inner++) {
        bool holds_link =
            jl_range_holds(routine->change.away, inner->pc.address) || inner->sp == sp;
        if (jl_range_holds(routine->code, inner->pc.address) && holds_link &&
            !jl_memory_word(walk->memory, sp, &sp))
            return jl_walk_missed(walk, sp);
    }
    return step_from(reader, walk, sp);
}

static enum jl_ending resume_goroutine(struct jl_walk *walk, const struct jl_go_g *goroutine,
                                       uint64_t sp)
{
    if (!jl_range_holds(goroutine->stack, sp))
        return JL_END_STACK_SWITCH;
    walk->registers = (struct jl_registers){.pc = {goroutine->saved_pc, true}};
    jl_register_set(&walk->registers, walk->cpu->sp, sp);
    walk->method = JL_BY_RUNTIME;
    return JL_STEPPED;
}

/* Once the thread has let go of the goroutine, its work is the scheduler's own. */
static enum jl_ending step_morestack(const struct go_reader *reader, struct jl_walk *walk,
                                     const struct jl_go_thread *thread)
{
    (void)reader;
    return thread->goroutine_address
               ? resume_goroutine(walk, &thread->goroutine, thread->goroutine.saved_sp)
               : JL_END_ROOT;
}

/* A coroutine switch takes up the next goroutine at once. mcall has pushed the one that called. */
static enum jl_ending step_mcall(const struct go_reader *reader, struct jl_walk *walk,
                                 const struct jl_go_thread *thread)
{
    uint64_t caller;
    if (walk->registers.pc.is_return && jl_memory_word(walk->memory, jl_walk_sp(walk), &caller) &&
        caller != thread->goroutine_address)
        return JL_END_ROOT;
    return step_morestack(reader, walk, thread);
}

/* It is about to jump into the goroutine: to a return address, or to the entry of a new one. */
static enum jl_ending step_gogo(const struct go_reader *reader, struct jl_walk *walk,
                                const struct jl_go_thread *thread)
{
    const struct jl_runtime_host *host = reader->host;
    uint64_t pc = thread->goroutine.saved_pc;
    struct jl_range function;
    enum jl_ending ending = resume_goroutine(walk, &thread->goroutine, jl_walk_sp(walk));
    if (ending == JL_STEPPED && host->raw_name_at(host->context, pc, &function))
        walk->registers.pc.is_return = pc != function.start;
    return ending;
}

static const struct routine *routine_of(const struct go_reader *reader, const struct jl_walk *walk)
{
    return &reader->routines[known_kind_at(reader, jl_pc_for_lookup(walk->registers.pc))];
}

/* A call to the vDSO. The system call that stands in for it lies after the return. */
static enum jl_ending step_by_kept_sp(const struct go_reader *reader, struct jl_walk *walk)
{
    const struct jl_go_switch *change = &routine_of(reader, walk)->change;
    uint64_t pc = walk->registers.pc.address;
    if (!jl_range_holds(change->away, pc) && pc < change->end)
        return step_by_table(reader, walk);
    return jl_register_known(&walk->registers, reader->cpu->registers.vdso_sp)
               ? step_from(reader, walk, walk->registers.value[reader->cpu->registers.vdso_sp])
               : JL_END_STACK_SWITCH;
}

/* Its table goes on past the system call, where the pc is while the kernel restores the thread. */
static enum jl_ending step_sigreturn(const struct go_reader *reader, struct jl_walk *walk)
{
    unsigned char bytes[MAX_ROUTINE_SIZE];
    struct jl_piece code = read_routine(reader->host, routine_of(reader, walk)->code, bytes);
    struct jl_rule rule;
    return jl_rule_signal_return(walk->cpu, code.bytes, code.size, &rule)
               ? jl_walk_step(walk, &rule)
               : JL_END_NO_RULE;
}

static enum jl_ending step_crosscall2(const struct go_reader *reader, struct jl_walk *walk)
{
    const struct jl_runtime_host *host = reader->host;
    const struct jl_rule *own =
        host->table_rule(host->context, jl_pc_for_lookup(walk->registers.pc));
    if (!own)
        return JL_END_NO_RULE;
    struct jl_rule rule;
    jl_rule_copy(&rule, own);
    reader->cpu->add_c_registers(&rule);
    return jl_walk_step(walk, &rule);
}

/* A signal's handler made it look as if the interrupted instruction had called this. */
static enum jl_ending step_injected(const struct go_reader *reader, struct jl_walk *walk)
{
    enum jl_ending ending = step_by_table(reader, walk);
    if (ending == JL_STEPPED)
        walk->registers.pc.is_return = false;
    return ending;
}

static enum jl_ending end_at_root(const struct go_reader *reader, struct jl_walk *walk)
{
    (void)reader, (void)walk;
    return JL_END_ROOT;
}

static const struct {
    const char *name;
    enum jl_ending (*step)(const struct go_reader *reader, struct jl_walk *walk);
    /* For a routine that changes stacks, while it is away from its caller's. */
    enum jl_ending (*step_back)(const struct go_reader *reader, struct jl_walk *walk,
                                const struct jl_go_thread *thread);
} kinds[ROUTINE_COUNT] = {
    [SYSTEMSTACK] = {"runtime.systemstack", step_by_table, step_systemstack},
    [ASMCGOCALL] = {"runtime.asmcgocall", step_by_table, step_asmcgocall},
    [CGOCALLBACK] = {"runtime.cgocallback", step_by_table, step_cgocallback},
    [MORESTACK] = {"runtime.morestack", step_by_table, step_morestack},
    [MCALL] = {"runtime.mcall", step_by_table, step_mcall},
    [GOGO] = {"gogo", step_by_table, step_gogo},
    [TIME_NOW] = {"time.now", step_by_kept_sp},
    [NANOTIME] = {"runtime.nanotime1", step_by_kept_sp},
    [GETRANDOM] = {"runtime.vgetrandom1", step_by_kept_sp},
    [RACECALL] = {"racecall", step_by_kept_sp},
    [SIGRETURN] = {"runtime.sigreturn", step_sigreturn},
    [SIGRETURN_SINCE_1_21] = {"runtime.sigreturn__sigaction", step_sigreturn},
    [GOEXIT] = {"runtime.goexit", end_at_root},
    [CROSSCALL2] = {"crosscall2", step_crosscall2},
    [ASYNC_PREEMPT] = {"runtime.asyncPreempt", step_injected},
    [SIGPANIC_ENTRY] = {"runtime.sigpanic0", step_injected},
    [SIGPANIC] = {"runtime.sigpanic", step_injected},
    [MSTART] = {"runtime.mstart", end_at_root},
    [RT0_GO] = {"runtime.rt0_go", end_at_root},
};

/* Routines are found as samples meet them, since a search by name reads much of a large binary. */
static bool owns(void *state, struct jl_pc pc)
{
    struct go_reader *reader = state;
    const struct jl_runtime_host *host = reader->host;
    uint64_t address = jl_pc_for_lookup(pc);
    if (known_kind_at(reader, address) < ROUTINE_COUNT)
        return true;
    struct routine routine = {0};
    /* Each library that is written in Go has a runtime of its own, and the layout is of one. */
    const char *binary = host->binary_at(host->context, address);
    const char *name = binary && binary == host->binary_at(host->context, reader->schedule.start)
                           ? host->raw_name_at(host->context, address, &routine.code)
                           : NULL;
    for (enum routine_kind kind = 0; name && kind < ROUTINE_COUNT; kind++) {
        if (strcmp(name, kinds[kind].name) != 0 || reader->routines[kind].code.end)
            continue;
        unsigned char bytes[MAX_ROUTINE_SIZE];
        struct jl_piece code = read_routine(host, routine.code, bytes);
        if ((kinds[kind].step_back && !reader->cpu->read_switch(&code, &routine.change)) ||
            (kinds[kind].step == step_by_kept_sp &&
             !reader->cpu->read_kept_sp(&code, &routine.change)))
            return false;
        reader->routines[kind] = routine;
        return true;
    }
    return false;
}

/* Inside these two, any goroutine that the thread has is the next one. */
static bool is_in_scheduler(const struct go_reader *reader, const struct jl_walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t address = jl_pc_for_lookup(walk->frames[i].pc);
        if (jl_range_holds(reader->schedule, address) || jl_range_holds(reader->execute, address))
            return true;
    }
    return false;
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    (void)output;
    const struct go_reader *reader = state;
    uint64_t pc = walk->registers.pc.address;
    enum routine_kind kind = known_kind_at(reader, jl_pc_for_lookup(walk->registers.pc));
    const struct jl_go_switch *change = &reader->routines[kind].change;
    struct jl_go_thread thread;
    /* Called on the system stack, it keeps its sp in a slot, where analysis finds it. */
    if (kind == ASMCGOCALL && pc >= change->end)
        return false;
    if (!kinds[kind].step_back || !jl_range_holds(change->away, pc))
        *ending = kinds[kind].step(reader, walk);
    else if ((kind == MCALL || kind == MORESTACK) && is_in_scheduler(reader, walk))
        *ending = JL_END_ROOT;
    else if (jl_go_thread_read(&reader->layout, walk, &thread))
        *ending = kinds[kind].step_back(reader, walk, &thread);
    else
        *ending = JL_END_OTHER_STACK;
    return true;
}

static struct jl_range find_function(const struct jl_runtime_host *host, const char *name)
{
    struct jl_range code;
    uint64_t address = host->find_symbol(host->context, name);
    return address && host->raw_name_at(host->context, address, &code) ? code
                                                                       : (struct jl_range){0};
}

static void *attach(const struct jl_runtime_host *host)
{
    struct go_reader reader = {host, jl_go_cpu_for(host->cpu->arch)};
    unsigned char bytes[MAX_ROUTINE_SIZE];
    struct jl_piece code = read_routine(host, find_function(host, kinds[SYSTEMSTACK].name), bytes);
    if (!reader.cpu || !reader.cpu->read_layout(&code, &reader.layout))
        return NULL;
    reader.schedule = find_function(host, "runtime.schedule");
    reader.execute = find_function(host, "runtime.execute");
    return jl_must_copy(&reader, sizeof reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct go_reader *reader = state;
    jl_go_thread_plan(&reader->layout, &reader->cpu->registers, plan);
}

/* Not needs_heap: perf copies a goroutine's own stack, and tracing slows Go by over a tenth. */
const struct jl_runtime jl_go_runtime = {
    .name = "Go",
    .idioms = &jl_go_idioms,
    .is_program = jl_image_has_go_code,
    .is_library = jl_image_has_go_code,
    .ops = &(const struct jl_runtime_ops){.attach = attach,
                                          .detach = free,
                                          .plan_capture = plan_capture,
                                          .owns = owns,
                                          .unwind = unwind,
                                          .is_divisible = true},
};
