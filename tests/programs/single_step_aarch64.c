/* The programs run in Unicorn, which shares our memory and calls back before each instruction. */
#include <unicorn/unicorn.h>

#include "arch/aarch64/analysis/stepper.h"
#include "arch/aarch64/registers.h"
#include "single_step.h"
#include "support/must.h"

static const uint32_t launcher[] = {
    0x94000002, /* bl the next function */
    0xd4200000, /* brk */
    0xa9bd7bfd, /* stp x29, x30, [sp, -48]! */
    0x910003fd, /* mov x29, sp */
    0xd63f0020, /* blr x1 */
    0xd4200000,
};
enum {
    ROOT_SIZE = 8,
    LAUNCHER_FRAME = 48
};

static uc_engine *engine;
static uint64_t memory_start;

static int unicorn_register(unsigned number)
{
    static const int last[] = {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP};
    return number < JL_ARM_FP ? UC_ARM64_REG_X0 + (int)number : last[number - JL_ARM_FP];
}

static void on_step(uc_engine *emulator, uint64_t pc, uint32_t size, void *context)
{
    (void)context;
    struct jl_registers registers = {{pc}, UINT32_MAX};
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        uc_reg_read(emulator, unicorn_register(number), &registers.value[number]);
    bool is_launching = pc - (uintptr_t)machine.launcher < sizeof launcher - size;
    if (!is_launching && !judge_step(&registers)) {
        uc_emu_stop(emulator);
        return;
    }
    uint32_t word;
    memcpy(&word, (const void *)(uintptr_t)pc, sizeof word);
    if (word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000) /* bl, blr */
        machine.shadow[machine.depth++] = pc + size;
    machine.depth -= word == 0xd65f03c0;
}

void run_once(uint64_t entry, uint64_t choices)
{
    uint64_t sp = (uintptr_t)machine.stack + STACK_SIZE;
    uc_reg_write(engine, UC_ARM64_REG_X1, &entry);
    uc_reg_write(engine, UC_ARM64_REG_X15, &choices);
    uc_reg_write(engine, UC_ARM64_REG_SP, &sp);
    machine.depth = 0;
    uc_ctl_remove_cache(engine, memory_start, memory_start + CODE_SIZE);
    JL_MUST(uc_emu_start(engine, (uintptr_t)machine.launcher, 0, 0, 0) == UC_ERR_OK);
}

void prepare_machine(unsigned char *memory)
{
    machine.cpu = &jl_cpu_aarch64;
    memcpy(machine.launcher, launcher, sizeof launcher);
    machine.root_size = ROOT_SIZE;
    machine.launcher_size = sizeof launcher;
    struct jl_rule *rule = &machine.launcher_rule;
    jl_rule_at_entry(machine.cpu, rule);
    rule->cfa.offset[0] = LAUNCHER_FRAME;
    rule->return_address = jl_formula_slot(0, JL_BASE_CFA, 8 - LAUNCHER_FRAME);

    union {
        uc_cb_hookcode_t function;
        void *pointer;
    } callback = {on_step};
    uc_hook hook;
    memory_start = (uintptr_t)memory;
    JL_MUST(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &engine) == UC_ERR_OK &&
            uc_mem_map_ptr(engine, memory_start, MEMORY_SIZE, UC_PROT_ALL, memory) == UC_ERR_OK &&
            uc_hook_add(engine, &hook, UC_HOOK_CODE, callback.pointer, NULL, 1, 0) == UC_ERR_OK);
}

void *create_analyser(const struct jl_code_source *source, struct jl_rule_set *rules)
{
    struct jl_arm_analyser *analyser = jl_must_alloc(1, sizeof *analyser);
    jl_arm_analyser_init(analyser, source, rules);
    return analyser;
}

void destroy_analyser(void *analyser)
{
    jl_arm_analyser_deinit(analyser);
    free(analyser);
}

void begin_sample(void *analyser)
{
    jl_arm_analyser_grant(analyser, JL_ARM_WORK_PER_SAMPLE);
}

enum jl_ending step_by_analysis(void *analyser, struct jl_walk *walk,
                                const struct jl_walk_callbacks *callbacks)
{
    (void)callbacks;
    return jl_arm_step(analyser, walk, NULL).ending;
}
