/*
 * The input is a byte of choices, a stack, and machine code. Each word of the stack is two bytes of
 * input, which point into the code or into the stack, since other values end a walk at once.
 */
#include "arch/aarch64/analysis/stepper.h"
#include "arch/x86_64/analysis/forward.h"
#include "arch/x86_64/analysis/stepper.h"
#include "fuzz.h"

enum {
    STACK_WORDS = 32,
    MAX_CODE = 2048,
    MAX_FRAMES = 16,
    SAMPLES = 6,
    PIECE_SIZE = 96,
    CODE_ADDRESS = 0x401000 - 256, /* so that it spans two pages */
    STACK_ADDRESS = 0x7ff000,
    POINTS_TO_STACK = 0x8000
};

enum choice {
    IS_GENERATED = 1,
    HAS_BOUNDS = 2,
    CHANGES = 4,
    IS_OFFERED_A_RULE = 8,
    IS_AARCH64 = 128
};

struct subject {
    uint8_t choices;
    struct jl_piece code;
    uint64_t stack[STACK_WORDS];
    unsigned looks;
    struct jl_rule root, offered;
    const struct jl_cpu *cpu;
    struct jl_analyser *analyser;
    struct jl_arm_analyser arm_analyser;
    struct jl_walk_callbacks callbacks;
};

static bool is_code(void *context, uint64_t address)
{
    return jl_piece_holds(&((struct subject *)context)->code, address, 1);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct jl_piece *code = &((struct subject *)context)->code;
    if (!is_code(context, address))
        return 0;
    size = JL_MIN(size, code->address + code->size - address);
    memcpy(out, code->bytes + (address - code->address), size);
    return size;
}

static void describe_code(void *context, uint64_t address, struct jl_code_facts *facts)
{
    const struct subject *subject = context;
    if (!is_code(context, address))
        return;
    uint64_t start = address - (address - CODE_ADDRESS) % PIECE_SIZE;
    facts->region = (struct jl_range){CODE_ADDRESS, CODE_ADDRESS + subject->code.size};
    facts->is_generated = subject->choices & IS_GENERATED;
    if (!facts->is_generated)
        facts->text = subject->code;
    if (subject->choices & HAS_BOUNDS)
        facts->function = (struct jl_range){start, start + PIECE_SIZE};
}

/* Code can change in the middle of an analysis, which then loses what it has kept. */
static bool has_changed(void *context, uint64_t address, struct jl_range *range)
{
    struct subject *subject = context;
    *range = (struct jl_range){address, address + 1};
    return (subject->choices & CHANGES) && ++subject->looks % (3 + subject->choices / 16 % 8) == 0;
}

static bool describe_site(void *context, struct jl_pc pc, struct jl_site *site)
{
    site->is_not_code = !is_code(context, jl_pc_for_lookup(pc));
    if (pc.is_return && pc.address - CODE_ADDRESS < 16)
        site->rule = &((struct subject *)context)->root;
    return false;
}

static enum jl_ending infer(void *context, struct jl_walk *walk, struct jl_site site)
{
    (void)site;
    struct subject *subject = context;
    const struct jl_rule *offered = subject->choices & IS_OFFERED_A_RULE ? &subject->offered : NULL;
    return subject->choices & IS_AARCH64
               ? jl_arm_step(&subject->arm_analyser, walk, offered).ending
               : jl_stepper_step(subject->analyser, walk, &subject->callbacks, offered);
}

static void walk_from(struct subject *subject, uint64_t pc)
{
    struct jl_piece stack = {STACK_ADDRESS, sizeof subject->stack, (void *)subject->stack};
    struct jl_memory memory = {&stack, 1};
    struct jl_frame frames[MAX_FRAMES];
    struct jl_walk walk = {subject->cpu, &memory, .frames = frames, .capacity = MAX_FRAMES};
    walk.registers.pc.address = pc;
    for (unsigned number = 0; number < subject->cpu->register_count; number++)
        jl_register_set(&walk.registers, number, subject->stack[number]);
    jl_register_set(&walk.registers, subject->cpu->sp, STACK_ADDRESS);
    jl_stepper_begin_sample(subject->analyser);
    jl_arm_analyser_grant(&subject->arm_analyser, JL_ARM_WORK_PER_SAMPLE);
    FUZZ_CHECK(jl_walk_run(&walk, &subject->callbacks) < JL_END_COUNT);
    for (size_t i = 0; i < walk.count; i++) {
        uint64_t address = jl_pc_for_lookup(frames[i].pc);
        struct jl_range group = {address, address + 1};
        if (subject->choices & IS_AARCH64)
            jl_arm_group(&subject->arm_analyser, address, &group);
        else if (!jl_analyser_group(subject->analyser, address, &group))
            continue;
        FUZZ_CHECK(jl_range_holds(group, address));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jl_cursor input = jl_cursor_over(data, size);
    struct subject subject = {.root.flags = JL_RULE_ROOT};
    uint16_t words[STACK_WORDS];
    jl_take_u8(&input, &subject.choices);
    for (size_t i = 0; i < STACK_WORDS; i++)
        if (!jl_take_u16(&input, &words[i]))
            return 0;
    size_t code_size = JL_MIN(jl_cursor_left(&input), MAX_CODE);
    if (code_size == 0)
        return 0;
    subject.code = (struct jl_piece){CODE_ADDRESS, code_size, jl_cursor_here(&input)};
    for (size_t i = 0; i < STACK_WORDS; i++)
        subject.stack[i] = words[i] & POINTS_TO_STACK
                               ? STACK_ADDRESS + (size_t)words[i] % STACK_WORDS * 8
                               : CODE_ADDRESS + words[i] % code_size;

    struct jl_rule_set rules = {0};
    struct jl_code_source source = {&subject, read_code, is_code, describe_code, NULL, has_changed};
    subject.cpu = subject.choices & IS_AARCH64 ? &jl_cpu_aarch64 : &jl_cpu_x86_64;
    jl_rule_frame_pointer(subject.cpu, &subject.offered);
    jl_arm_analyser_init(&subject.arm_analyser, &source, &rules);
    subject.analyser = jl_analyser_create(&source, &rules);
    subject.callbacks = (struct jl_walk_callbacks){&subject, describe_site, infer, .generation = 1};
    for (size_t i = 0; i < SAMPLES; i++)
        walk_from(&subject, CODE_ADDRESS + words[STACK_WORDS - 1 - i % 2] % code_size);
    jl_analyser_destroy(subject.analyser);
    jl_arm_analyser_deinit(&subject.arm_analyser);
    jl_rule_set_deinit(&rules);

    struct jl_rule rule;
    if (jl_analyse_forward(&source, (struct jl_pc){CODE_ADDRESS}, &rule))
        fuzz_step(jl_cpu_for(JL_ARCH_X86_64), &rule, input);
    return 0;
}
