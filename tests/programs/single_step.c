/*
 * single_step FIRST_SEED COUNT [SHOWN]: runs random programs one instruction at a time, keeps a
 * shadow call stack, and at each instruction unwinds twice: with the bounds of functions known, and
 * with only their bytes. Prints JSON.
 */
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/analysis/stepper.h"
#include "random_code.h"
#include "support/must.h"

enum {
    STEPS_PER_RUN = 700,
    RUNS_PER_PROGRAM = 3, /* later runs find the stack full of old frames */
    STACK_SIZE = 512 * 1024,
    MAX_FRAMES = 64
};

/* Stands for the native program: a root and one more frame, both with tables. */
static const unsigned char launcher[] = {0x48, 0x89, 0xd4,             /* mov rsp, rdx */
                                         0xe8, 0x01, 0x00, 0x00, 0x00, /* call next function */
                                         0xf4,                         /* hlt */
                                         0x48, 0x83, 0xec, 0x28,       /* sub rsp, 40 */
                                         0x9c, 0x80, 0x4c, 0x24, 0x01,
                                         0x01, 0x9d, /* sets the trap flag */
                                         0xff, 0xd6, /* call rsi */
                                         0xf4};
enum {
    ROOT_END = 9,
    LAUNCHER_FRAME = 48
};

struct judge {
    bool gives_bounds;
    struct jl_analyser *analyser;
    struct jl_walk_callbacks callbacks;
    uint64_t right, marked, wrong;
};

static struct program program;
static struct judge judges[2] = {{.gives_bounds = true}};
static struct jl_rule root_rule, launcher_rule;
static unsigned char *stack, *launcher_code;
static uint64_t shadow[MAX_FRAMES], seed, shown;
static size_t depth, steps_left;
static sigjmp_buf run_over;

static struct jl_range all_code(void)
{
    return (struct jl_range){(uintptr_t)program.code, (uintptr_t)launcher_code + sizeof launcher};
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
    facts->is_generated = true;
    facts->region = all_code();
    for (size_t i = 0; judge->gives_bounds && i < program.piece_count; i++)
        if (jl_range_holds(program.pieces[i], address))
            facts->function = program.pieces[i];
}

static bool describe_site(void *context, struct jl_pc pc, struct jl_site *site)
{
    uint64_t offset = jl_pc_for_lookup(pc) - (uintptr_t)launcher_code;
    site->is_not_code = !is_code(context, jl_pc_for_lookup(pc));
    if (offset < sizeof launcher)
        site->rule = offset < ROOT_END ? &root_rule : &launcher_rule;
    return false;
}

static enum jl_ending infer(void *context, struct jl_walk *walk, struct jl_site site)
{
    (void)site;
    struct judge *judge = context;
    return jl_stepper_step(judge->analyser, walk, &judge->callbacks, NULL);
}

static void show(const struct judge *judge, const struct jl_walk *walk, enum jl_ending ending)
{
    uint64_t base = (uintptr_t)program.code;
    fprintf(stderr, "seed %" PRIu64 " %s, %s:", seed, judge->gives_bounds ? "known" : "unknown",
            jl_ending_name(ending));
    for (size_t i = 0; i < walk->count; i++)
        fprintf(stderr, " %" PRIx64, walk->frames[i].pc.address - base);
    fprintf(stderr, "; true callers:");
    for (size_t i = depth; i-- > 0;)
        fprintf(stderr, " %" PRIx64, shadow[i] - base);
    fprintf(stderr, "\n");
}

static void unwind_and_compare(struct judge *judge, const greg_t *machine)
{
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    uint64_t sp = (uint64_t)machine[REG_RSP];
    struct jl_piece live = {sp, (uintptr_t)stack + STACK_SIZE - sp, (unsigned char *)(uintptr_t)sp};
    struct jl_memory memory = {&live, 1};
    struct jl_frame frames[MAX_FRAMES];
    struct jl_walk walk = {jl_cpu_for(JL_ARCH_X86_64), &memory, .frames = frames,
                           .capacity = MAX_FRAMES};
    walk.registers.pc.address = (uint64_t)machine[REG_RIP];
    for (unsigned i = 0; i < JL_COUNT_OF(order); i++)
        jl_register_set(&walk.registers, i, (uint64_t)machine[order[i]]);
    jl_stepper_begin_sample(judge->analyser);
    enum jl_ending ending = jl_walk_run(&walk, &judge->callbacks);

    bool is_right = ending == JL_END_ROOT && walk.count == depth + 1;
    for (size_t i = 0; is_right && i < depth; i++)
        is_right = frames[depth - i].pc.address == shadow[i];
    ++*(is_right ? &judge->right : ending == JL_END_ROOT ? &judge->wrong : &judge->marked);
    if (!is_right && shown > 0) {
        shown--;
        show(judge, &walk, ending);
    }
}

static void on_step(int number, siginfo_t *details, void *context)
{
    (void)number;
    (void)details;
    const greg_t *machine = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t pc = (uint64_t)machine[REG_RIP];
    if (pc >= (uintptr_t)launcher_code || steps_left-- == 0)
        siglongjmp(run_over, 1);
    unwind_and_compare(&judges[0], machine);
    unwind_and_compare(&judges[1], machine);

    struct jl_x86_instruction next;
    if (!jl_decode_bytes((const unsigned char *)(uintptr_t)pc, JL_LONGEST_INSTRUCTION, pc, &next))
        abort();
    if (next.operation == JL_OP_CALL)
        shadow[depth++] = jl_instruction_end(&next);
    depth -= next.operation == JL_OP_RETURN;
}

static void run_once(uint64_t choices)
{
    void (*launch)(uint64_t choices, uint64_t entry, void *stack_top);
    memcpy(&launch, &launcher_code, sizeof launch);
    shadow[0] = (uintptr_t)launcher_code + ROOT_END - 1;
    shadow[1] = (uintptr_t)launcher_code + sizeof launcher - 1;
    depth = 2;
    steps_left = STEPS_PER_RUN;
    if (!sigsetjmp(run_over, 1))
        launch(choices, program.entry, stack + STACK_SIZE);
}

static void try_program(void)
{
    struct jl_rule_set rules = {0};
    generate_program(&program, seed);
    for (struct judge *judge = judges; judge < judges + 2; judge++) {
        struct jl_code_source source = {judge, read_code, is_code, describe_code};
        judge->analyser = jl_analyser_create(&source, &rules);
        judge->callbacks = (struct jl_walk_callbacks){judge, describe_site, infer, .generation = 1};
    }
    memset(stack, 0, STACK_SIZE);
    for (uint64_t run = 0; run < RUNS_PER_PROGRAM; run++)
        run_once(jl_hash_pair(seed, run));
    jl_analyser_destroy(judges[0].analyser);
    jl_analyser_destroy(judges[1].analyser);
    jl_rule_set_deinit(&rules);
}

static void prepare(void)
{
    static unsigned char handler_stack[1 << 20];
    program.code = mmap(NULL, CODE_SIZE + 4096 + STACK_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    JL_MUST(program.code != MAP_FAILED);
    launcher_code = memcpy(program.code + CODE_SIZE, launcher, sizeof launcher);
    stack = launcher_code + 4096;
    root_rule.flags = JL_RULE_ROOT;
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), &launcher_rule);
    launcher_rule.cfa.offset[0] = LAUNCHER_FRAME;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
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
