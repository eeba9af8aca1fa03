#include "runtimes/erlang/stack.h"

#include "base/text.h"
#include "runtimes/erlang/cpu.h"
#include "runtimes/erlang/modules.h"
#include "support/must.h"

enum {
    LAYOUT_WITH_FRAME_POINTERS = 1, /* of erts_frame_layout, which +JPperf true chooses */
    TERM_TAG_BITS = 3,              /* no term on a stack has both clear */
    MAX_FRAME_SIZE = 1025 * 8,      /* a function has at most 1024 slots */
};

/* The objects of frames. */
enum {
    OTHER_STUB,
    SCHEDULER_LOOP,
    FIRST_FUNCTION
};

static const char *const stub_names[] = {"[BEAM stub]", "global::process_main"};

struct beam {
    const struct jl_runtime_host *host;
    uint64_t exit_address; /* at the bottom of every process's stack; 0 until it is set */
    uint64_t look_time;
    bool has_frame_pointers;
    struct jl_erlang_modules modules;
};

static void *attach(const struct jl_runtime_host *host)
{
    struct beam beam = {.host = host, .modules.atoms.host = host};
    return jl_erlang_cpu_for(host->cpu->arch) ? jl_must_copy(&beam, sizeof beam) : NULL;
}

static void detach(void *reader)
{
    jl_erlang_modules_deinit(&((struct beam *)reader)->modules);
    free(reader);
}

static bool read_variable(const struct jl_runtime_host *host, const char *name, void *out,
                          size_t size)
{
    uint64_t address = host->find_symbol(host->context, name);
    return address && host->read(host->context, address, out, size);
}

static bool is_ready(struct beam *beam)
{
    const struct jl_runtime_host *host = beam->host;
    if (!beam->exit_address && beam->look_time != host->look_time) {
        uint32_t layout;
        beam->look_time = host->look_time;
        read_variable(host, "beam_normal_exit", &beam->exit_address, sizeof beam->exit_address);
        if (read_variable(host, "erts_frame_layout", &layout, sizeof layout))
            beam->has_frame_pointers = layout == LAYOUT_WITH_FRAME_POINTERS;
    }
    return beam->exit_address != 0;
}

static bool is_exit(const char *name)
{
    return name && jl_ends_with(name, "erts_beamasm:normal_exit/0");
}

static bool is_return_address(const struct beam *beam, uint64_t word)
{
    return beam->host->is_generated(beam->host->context, word);
}

static enum jl_ending return_through(const struct beam *beam, struct jl_walk *walk, uint64_t slot,
                                     uint64_t fp)
{
    uint64_t address;
    if (!jl_memory_word(walk->memory, slot, &address))
        return jl_walk_missed(walk, slot);
    struct jl_range code;
    if (beam->exit_address ? address == beam->exit_address
                           : is_exit(beam->host->raw_name_at(beam->host->context, address, &code)))
        return JL_END_ROOT;
    if (!is_return_address(beam, address))
        return JL_END_CHECK_FAILED;
    jl_runtime_set_caller(walk, address, slot + 8, fp);
    return JL_STEPPED;
}

static enum jl_ending step_by_frame_pointer(const struct beam *beam,
                                            const struct jl_erlang_cpu *cpu, struct jl_walk *walk)
{
    uint64_t fp = walk->registers.value[walk->cpu->fp], outer_fp;
    uint64_t slot = walk->registers.pc.is_return ? 0 : cpu->frameless_return_slot(beam->host, walk);
    if (slot)
        return return_through(beam, walk, slot, fp);
    if (!fp) /* between processes */
        return JL_END_NO_RULE;
    if (!jl_memory_word(walk->memory, fp, &outer_fp))
        return jl_walk_missed(walk, fp);
    /* The collector moves stacks, and may have reused this one's memory. */
    if (outer_fp && outer_fp - fp - 1 >= MAX_FRAME_SIZE + 16)
        return JL_END_CHECK_FAILED;
    return return_through(beam, walk, fp + 8, outer_fp);
}

/* At a call every slot holds a term, so the first word that is none is the return address. */
static enum jl_ending step_by_tags(const struct beam *beam, struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), slot = sp, word;
    while (slot - sp < MAX_FRAME_SIZE && jl_memory_word(walk->memory, slot, &word) &&
           (word & TERM_TAG_BITS))
        slot += 8;
    return return_through(beam, walk, slot, 0);
}

/*
 * A stub has no frame. Analysis would follow it to the other stack and back, through a copy of the
 * stack pointer that is not written yet.
 */
static bool find_frame_size(struct beam *beam, const struct jl_walk *walk, uint64_t *size)
{
    struct jl_pc pc = walk->registers.pc;
    uint32_t function = jl_erlang_place_at(&beam->modules, jl_pc_for_lookup(pc)).function;
    if (function)
        return jl_erlang_frame_size(&beam->modules, function, pc.address, size);
    uint64_t top;
    *size = 0;
    return !pc.is_return && jl_memory_word(walk->memory, jl_walk_sp(walk), &top) &&
           is_return_address(beam, top) && jl_erlang_place_at(&beam->modules, top - 1).function;
}

static bool was_called_by_erlang(const struct beam *beam, const struct jl_walk *walk)
{
    return walk->count > 1 && is_return_address(beam, walk->frames[walk->count - 2].pc.address);
}

static bool owns(void *reader, struct jl_pc pc)
{
    const struct beam *beam = reader;
    return beam->host->is_generated(beam->host->context, pc.address);
}

static bool calls_scheduler(const struct jl_runtime_host *host, const struct jl_walk *walk)
{
    struct jl_range code;
    if (walk->count < 2)
        return false;
    uint64_t callee = jl_pc_for_lookup(walk->frames[walk->count - 2].pc);
    const char *name = host->raw_name_at(host->context, callee, &code);
    return name && strcmp(name, "erts_schedule") == 0;
}

/* The emulator has its own rules for quotes, and escapes all but plain ASCII. */
static bool names_differ(const char *raw_name, const char *name)
{
    for (raw_name += *raw_name == '$';; raw_name++, name++) {
        raw_name += strspn(raw_name, "'");
        name += strspn(name, "'");
        if (*name < ' ' || *name > '~' || *raw_name == '\\')
            return false;
        if (*name != *raw_name)
            return true;
    }
}

/* A map or dump has the names of stubs, but memory has better lines. Returns the frame's name. */
static const char *give_from_memory(struct beam *beam, const struct jl_walk *walk,
                                    const char *raw_name, struct jl_runtime_output *output)
{
    const struct jl_runtime_host *host = beam->host;
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    struct jl_erlang_place place = {0};
    if (!raw_name || !strstr(raw_name, "::"))
        place = jl_erlang_place_at(&beam->modules, address);
    /* Memory may by now hold a module that was loaded in the place of the one that ran. */
    if (place.function && raw_name && names_differ(raw_name, place.name))
        return raw_name;
    if (place.function) {
        jl_give_frame(output, FIRST_FUNCTION + place.function, address,
                      place.is_doubtful ? JL_FRAME_DOUBTFUL : 0);
        output->hides_native = true;
        return place.name;
    }
    /* What is in no module is a stub only where modules can be read. */
    unsigned char byte;
    if (raw_name || !jl_erlang_place_at(&beam->modules, beam->exit_address).function ||
        !host->read(host->context, address, &byte, sizeof byte))
        return raw_name;
    uint32_t stub = calls_scheduler(host, walk) ? SCHEDULER_LOOP : OTHER_STUB;
    jl_give_frame(output, stub, 0, 0);
    output->hides_native = true;
    return stub_names[stub];
}

static bool unwind(void *reader, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct beam *beam = reader;
    const struct jl_erlang_cpu *cpu = jl_erlang_cpu_for(walk->cpu->arch);
    struct jl_range code = {0};
    const char *name =
        beam->host->raw_name_at(beam->host->context, jl_pc_for_lookup(walk->registers.pc), &code);
    if (!is_ready(beam) && !beam->has_frame_pointers) {
        /* In an import there is no process to ask, but the dump has the code. */
        beam->has_frame_pointers =
            name && strchr(name, '/') && cpu->begins_with_frame(beam->host, code.start);
        if (!beam->has_frame_pointers)
            return false;
    }
    name = give_from_memory(beam, walk, name, output);
    uint64_t size;
    /* The exit and the scheduler's loop never return, and the loop saves no register. */
    if (is_exit(name) || (name && jl_ends_with(name, "global::process_main")))
        *ending = JL_END_ROOT;
    else if (beam->has_frame_pointers && jl_register_known(&walk->registers, walk->cpu->fp))
        *ending = step_by_frame_pointer(beam, cpu, walk);
    else if (!beam->has_frame_pointers && find_frame_size(beam, walk, &size))
        *ending = return_through(beam, walk, jl_walk_sp(walk) + size, 0);
    else if (!beam->has_frame_pointers && was_called_by_erlang(beam, walk))
        *ending = step_by_tags(beam, walk);
    else
        return false;
    return true;
}

static bool symbolize(void *reader, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    if (object >= FIRST_FUNCTION)
        return jl_erlang_describe(&((struct beam *)reader)->modules, object - FIRST_FUNCTION,
                                  position, description);
    description->tier = JL_TIER_STUB;
    description->places[description->place_count++] = (struct jl_source_place){stub_names[object]};
    return true;
}

static void sweep(void *reader)
{
    jl_erlang_modules_sweep(&((struct beam *)reader)->modules);
}

const struct jl_runtime_ops jl_erlang_ops = {
    attach, detach, .owns = owns, .unwind = unwind, .symbolize = symbolize, .sweep = sweep};
