#include "builtin/walker.h"

#if JL_HAS_PROFILER

struct jl_region *jl_code_space_find(struct jl_code_space *space, uintptr_t address)
{
    struct jl_region *region = jl_regions_find(&space->registered, address);
    return region ? region : jl_regions_find(&space->images.regions, address);
}

#endif

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

#include <errno.h>

#include "builtin/lookahead.h"
#include "unwind/walk.h"

enum {
    SITES_REMEMBERED = 512,
    IMAGES_REMEMBERED = 8,
    BYTES_READ_BELOW = 128 /* a frame's slots are read from its top down */
};

struct known_site {
    uint64_t address;
    size_t owner; /* from the region's serial, so that new code at the address does not match */
    bool is_return;
    bool has_table_rule, has_rule;
    bool is_checked, can_be_returned_to;
    struct jl_rule rule;
};

struct jl_walker {
    struct jl_code_space *space;
    struct jl_safe_reader reader;
    struct jl_memory stack_memory, code_memory;
    struct jl_code_reader code;
    struct jl_walk walk;
    struct known_site *site;                                  /* of the newest frame */
    const struct jl_region *loaded_images[IMAGES_REMEMBERED]; /* as checked during this walk */
    struct jl_piece window;
    unsigned char window_bytes[JL_SMALLEST_PAGE];
    struct jl_found_frame found[JL_DEEPEST_STACK + 1];
    struct jl_frame frames[JL_DEEPEST_STACK];
    struct known_site unknown_site, sites[SITES_REMEMBERED];
};

static bool read_own_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct jl_walker *walker = context;
    return jl_safe_reader_read(&walker->reader, address, out, size);
}

/* One copy of the rest of a page serves all the frames in it. */
static bool read_own_stack(void *context, uint64_t address, void *out, size_t size)
{
    struct jl_walker *walker = context;
    struct jl_piece *window = &walker->window;
    if (!jl_piece_holds(window, address, size)) {
        if (address % JL_SMALLEST_PAGE + size > JL_SMALLEST_PAGE)
            return size <= JL_SMALLEST_PAGE && read_own_code(walker, address, out, size);
        window->address = address - JL_MIN(address % JL_SMALLEST_PAGE, BYTES_READ_BELOW);
        window->size = JL_SMALLEST_PAGE - window->address % JL_SMALLEST_PAGE;
        if (!read_own_code(walker, window->address, walker->window_bytes, window->size)) {
            window->size = 0;
            return false;
        }
    }
    memcpy(out, window->bytes + (address - window->address), size);
    return true;
}

/* A library may have been unloaded, and another put in its place, since the images were listed. */
static struct jl_region *find_live_region(struct jl_walker *walker, uint64_t address)
{
    struct jl_region *region = jl_code_space_find(walker->space, address);
    if (!region || region->registered)
        return region;
    const struct jl_region **checked = &walker->loaded_images[region->serial % IMAGES_REMEMBERED];
    if (*checked != region &&
        !jl_image_is_loaded((const struct jl_loaded_image *)region, &walker->reader))
        return NULL;
    *checked = region;
    return region;
}

static bool find_signal_return(struct jl_walker *walker, struct jl_pc pc, struct jl_rule *rule)
{
    if (JL_SAMPLES != JL_SAMPLES_LINUX)
        return false;
    size_t size;
    const unsigned char *code = jl_code_at(&walker->code, pc.address, &size);
    return jl_rule_signal_return(walker->walk.cpu, code, size, rule);
}

static bool infer_rule(struct jl_walker *walker, const struct jl_region *region, struct jl_pc pc,
                       struct jl_rule *rule)
{
    struct jl_code_reader *code = &walker->code;
    if (region->registered)
        return jl_rule_from_prologue(code, region->start, region->end, pc, rule);
    if (jl_rule_from_stub(code, pc, rule))
        return true;
    return JL_SAMPLES == JL_SAMPLES_MACOS ? jl_rule_from_frame_records(code, pc, rule)
                                          : jl_rule_from_return(code, pc, rule);
}

static struct known_site *learn_site(struct jl_walker *walker, const struct jl_region *region,
                                     struct jl_pc pc)
{
    size_t owner = region ? region->serial * 2 + !region->registered : 0;
    struct known_site *site = region ? &walker->sites[jl_hash_word(pc.address) % SITES_REMEMBERED]
                                     : &walker->unknown_site;
    if (region && site->owner == owner && site->address == pc.address &&
        site->is_return == pc.is_return)
        return site;

    site->address = pc.address;
    site->owner = owner;
    site->is_return = pc.is_return;
    site->is_checked = false;
    struct jl_rule *rule = &site->rule;
    bool has_table_rule = region && region->cfi.frames.size &&
                          jl_cfi_rule_at(&region->cfi, jl_pc_for_lookup(pc), rule);
    site->has_table_rule = has_table_rule || find_signal_return(walker, pc, rule);
    site->has_rule = site->has_table_rule || (region && infer_rule(walker, region, pc, rule));
    return site;
}

static bool describe_own_site(void *context, struct jl_pc pc, struct jl_site *described)
{
    struct jl_walker *walker = context;
    struct jl_region *region = find_live_region(walker, jl_pc_for_lookup(pc));
    struct known_site *site = walker->site = learn_site(walker, region, pc);
    walker->found[walker->walk.count] =
        (struct jl_found_frame){JL_MAX(jl_pc_for_lookup(pc), 1), region};
    if (site->has_rule && site->rule.flags & JL_RULE_SIGNAL && !(region && region->registered))
        walker->found[walker->walk.count] = (struct jl_found_frame){0};
    described->rule = site->has_table_rule ? &site->rule : NULL;

    if (pc.is_return && (!region || walker->walk.method == JL_BY_ANALYSIS)) {
        if (!site->is_checked)
            site->can_be_returned_to = (site->has_rule && site->rule.flags & JL_RULE_SIGNAL) ||
                                       jl_follows_call(&walker->code, pc.address);
        site->is_checked = true;
        described->is_not_code = !site->can_be_returned_to;
    }
    return false;
}

/* Whether argc and argv, as the kernel left them, lie just above the frame. */
static bool is_at_start_of_program(struct jl_walker *walker)
{
#if JL_SAMPLES == JL_SAMPLES_LINUX
    enum {
        MAX_WORDS_OF_START_UP = 16
    };
    const struct jl_memory *memory = &walker->stack_memory;
    uint64_t at = jl_walk_sp(&walker->walk), count = 0, word, last;
    for (unsigned i = 0; i < MAX_WORDS_OF_START_UP && jl_memory_word(memory, at, &word); i++) {
        if (word == (uintptr_t)program_invocation_name && count && count < INT32_MAX &&
            jl_memory_word(memory, at + 8 * count, &last) && !last)
            return true;
        count = word;
        at += 8;
    }
#endif
    (void)walker;
    return false;
}

/* Only glibc's tables say where a thread begins. */
static bool is_unmarked_root(struct jl_walker *walker)
{
    const struct jl_walk *walk = &walker->walk;
    const struct jl_region *region = walker->found[walk->count - 1].region;
    if (!region || region->registered || !walk->registers.pc.is_return)
        return false;
    if (JL_SAMPLES == JL_SAMPLES_MACOS)
        return walk->registers.value[walk->cpu->fp] == 0;
    return walk->registers.pc.address == walker->space->thread_entry ||
           is_at_start_of_program(walker);
}

static enum jl_ending step_without_table(void *context, struct jl_walk *walk, struct jl_site site)
{
    (void)site;
    struct jl_walker *walker = context;
    if (is_unmarked_root(walker))
        return JL_END_ROOT;
    return walker->site->has_rule ? jl_walk_step(walk, &walker->site->rule) : JL_END_NO_RULE;
}

/* What lies beyond libc's own start of a thread, or beyond dyld's, is not a frame. */
static void end_at_known_root(const struct jl_walker *walker, struct jl_found_stack *stack)
{
#if JL_SAMPLES != JL_SAMPLES_LINUX
    const struct jl_region *last = stack->count ? stack->frames[stack->count - 1].region : NULL;
    if (last && !last->registered && ((const struct jl_loaded_image *)last)->is_permanent &&
        !walker->walk.registers.pc.address)
        stack->ending = JL_END_ROOT;
#endif
    for (size_t i = 0; i < stack->count && stack->ending != JL_END_ROOT; i++) {
        if (walker->frames[i].pc.is_return &&
            walker->frames[i].pc.address == walker->space->thread_entry)
            *stack = (struct jl_found_stack){stack->frames, i + 1, JL_END_ROOT};
    }
}

struct jl_found_stack jl_walker_walk(struct jl_walker *walker, const struct jl_registers *registers)
{
    struct jl_walk_callbacks callbacks = {walker, describe_own_site, step_without_table};
    walker->walk = (struct jl_walk){.cpu = walker->code.cpu,
                                    .memory = &walker->stack_memory,
                                    .registers = *registers,
                                    .frames = walker->frames,
                                    .capacity = JL_DEEPEST_STACK};
    walker->window.size = walker->code.size = 0;
    memset(walker->loaded_images, 0, sizeof walker->loaded_images);

    struct jl_found_stack stack = {walker->found, .ending = jl_walk_run(&walker->walk, &callbacks)};
    stack.count = walker->walk.count;
    end_at_known_root(walker, &stack);
    return stack;
}

struct jl_walker *jl_walker_create(struct jl_code_space *space)
{
    struct jl_walker *walker = calloc(1, sizeof *walker);
    if (!walker || !jl_safe_reader_open(&walker->reader)) {
        errno = walker ? errno : ENOMEM;
        free(walker);
        return NULL;
    }
    walker->space = space;
    walker->stack_memory = (struct jl_memory){.read = read_own_stack, .context = walker};
    walker->code_memory = (struct jl_memory){.read = read_own_code, .context = walker};
    walker->code.cpu = jl_cpu_for(JL_ARCH_HOST);
    walker->code.memory = &walker->code_memory;
    walker->window.bytes = walker->window_bytes;
    return walker;
}

void jl_walker_destroy(struct jl_walker *walker)
{
    if (walker)
        jl_safe_reader_close(&walker->reader);
    free(walker);
}

#ifdef __GLIBC__

void jl_code_space_find_roots(struct jl_code_space *space)
{
    (void)space;
}

#else

static void *give_own_caller(void *unused)
{
    (void)unused;
    return __builtin_return_address(0);
}

void jl_code_space_find_roots(struct jl_code_space *space)
{
    pthread_t thread;
    void *caller;
    if (space->has_sought_roots)
        return;
    space->has_sought_roots = true;
    if (jl_thread_spawn(&thread, give_own_caller, NULL) == 0 && pthread_join(thread, &caller) == 0)
        space->thread_entry = (uintptr_t)caller & jl_cpu_for(JL_ARCH_HOST)->code_mask;
}

#endif
#endif
