/*
 * single_step FIRST_SEED COUNT [SHOWN]: runs random programs one instruction at a time, keeps a
 * shadow call stack, and at each instruction unwinds twice: with the bounds of functions known, and
 * with only their bytes. Prints JSON.
 */
#include "single_step.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "support/must.h"

enum {
    STEPS_PER_RUN = 700,
    RUNS_PER_PROGRAM = 3 /* later runs find the stack full of old frames */
};

struct judge {
    bool gives_bounds;
    void *analyser;
    struct jl_walk_callbacks callbacks;
    uint64_t right, marked, wrong;
};

struct machine machine;
static struct program program;
static struct judge judges[2] = {{.gives_bounds = true}};
static struct jl_rule root_rule = {JL_RULE_ROOT};
static uint64_t seed, shown;
static size_t steps_left;

static struct jl_range all_code(void)
{
    return (struct jl_range){(uintptr_t)program.code,
                             (uintptr_t)machine.launcher + machine.launcher_size};
}

static bool is_code(void *context, uint64_t address)
{
    (void)context;
    return jl_range_holds(all_code(), address);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    if (!is_code(context, address))
        return 0;
    size = JL_MIN(size, all_code().end - address);
    memcpy(out, (const void *)(uintptr_t)address, size);
    return size;
}

static void describe_code(void *context, uint64_t address, struct jl_code_facts *facts)
{
    const struct judge *judge = context;
    facts->is_generated = address < (uintptr_t)machine.launcher;
    facts->region = all_code();
    for (size_t i = 0; judge->gives_bounds && i < program.piece_count; i++)
        if (jl_range_holds(program.pieces[i], address))
            facts->function = program.pieces[i];
}

static bool describe_site(void *context, struct jl_pc pc, struct jl_site *site)
{
    uint64_t offset = jl_pc_for_lookup(pc) - (uintptr_t)machine.launcher;
    site->is_not_code = !is_code(context, jl_pc_for_lookup(pc));
    if (offset < machine.launcher_size)
        site->rule = offset < machine.root_size ? &root_rule : &machine.launcher_rule;
    return false;
}

static enum jl_ending infer(void *context, struct jl_walk *walk, struct jl_site site)
{
    (void)site;
    struct judge *judge = context;
    return step_by_analysis(judge->analyser, walk, &judge->callbacks);
}

static void show(const struct judge *judge, const struct jl_walk *walk, enum jl_ending ending)
{
    uint64_t base = (uintptr_t)program.code;
    fprintf(stderr, "seed %" PRIu64 " %s, %s:", seed, judge->gives_bounds ? "known" : "unknown",
            jl_ending_name(ending));
    for (size_t i = 0; i < walk->count; i++)
        fprintf(stderr, " %" PRIx64, walk->frames[i].pc.address - base);
    fprintf(stderr, "; true callers:");
    for (size_t i = machine.depth; i-- > 0;)
        fprintf(stderr, " %" PRIx64, machine.shadow[i] - base);
    fprintf(stderr, "\n");
}

static void unwind_and_compare(struct judge *judge, const struct jl_registers *registers)
{
    uint64_t sp = registers->value[machine.cpu->sp], depth = machine.depth;
    struct jl_piece live = {sp, (uintptr_t)machine.stack + STACK_SIZE - sp,
                            (unsigned char *)(uintptr_t)sp};
    struct jl_memory memory = {&live, 1};
    struct jl_frame frames[MAX_FRAMES];
    struct jl_walk walk = {machine.cpu, &memory, *registers, frames, .capacity = MAX_FRAMES};
    begin_sample(judge->analyser);
    enum jl_ending ending = jl_walk_run(&walk, &judge->callbacks);

    bool is_right = ending == JL_END_ROOT && walk.count == depth + 1;
    for (size_t i = 0; is_right && i < depth; i++)
        is_right = frames[depth - i].pc.address == machine.shadow[i];
    ++*(is_right ? &judge->right : ending == JL_END_ROOT ? &judge->wrong : &judge->marked);
    if (!is_right && shown > 0) {
        shown--;
        show(judge, &walk, ending);
    }
}

bool judge_step(const struct jl_registers *registers)
{
    if (registers->pc.address >= (uintptr_t)machine.launcher || steps_left-- == 0)
        return false;
    unwind_and_compare(&judges[0], registers);
    unwind_and_compare(&judges[1], registers);
    return true;
}

static void try_program(void)
{
    struct jl_rule_set rules = {0};
    generate_program(&program, seed);
    for (struct judge *judge = judges; judge < judges + 2; judge++) {
        struct jl_code_source source = {judge, read_code, is_code, describe_code};
        judge->analyser = create_analyser(&source, &rules);
        judge->callbacks = (struct jl_walk_callbacks){judge, describe_site, infer, .generation = 1};
    }
    memset(machine.stack, 0, STACK_SIZE);
    for (uint64_t run = 0; run < RUNS_PER_PROGRAM; run++) {
        steps_left = STEPS_PER_RUN;
        run_once(program.entry, jl_hash_pair(seed, run));
    }
    destroy_analyser(judges[0].analyser);
    destroy_analyser(judges[1].analyser);
    jl_rule_set_deinit(&rules);
}

static void prepare(void)
{
    program.code = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    JL_MUST(program.code != MAP_FAILED);
    machine.launcher = program.code + CODE_SIZE;
    machine.stack = program.code + MEMORY_SIZE - STACK_SIZE;
    prepare_machine(program.code);
}

int main(int count, char **words)
{
    if (count < 3) {
        fprintf(stderr, "usage: single_step FIRST_SEED COUNT [SHOWN]\n");
        return 2;
    }
    shown = count > 3 ? strtoull(words[3], NULL, 10) : 0;
    prepare();
    seed = strtoull(words[1], NULL, 10);
    for (uint64_t end = seed + strtoull(words[2], NULL, 10); seed < end; seed++)
        try_program();
    for (const struct judge *judge = judges; judge < judges + 2; judge++)
        printf("%s: {\"right\": %" PRIu64 ", \"marked\": %" PRIu64 ", \"wrong\": %" PRIu64 "}%s",
               judge->gives_bounds ? "{\"known\"" : "\"unknown\"", judge->right, judge->marked,
               judge->wrong, judge->gives_bounds ? ", " : "}\n");
    return 0;
}
