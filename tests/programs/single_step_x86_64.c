/* The programs run on this CPU, which traps after each instruction. */
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/analysis/stepper.h"
#include "single_step.h"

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

static sigjmp_buf run_over;

static void on_step(int number, siginfo_t *details, void *context)
{
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    (void)number;
    (void)details;
    const greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t pc = (uint64_t)saved[REG_RIP];
    struct jl_registers registers = {{pc}};
    for (unsigned i = 0; i < JL_COUNT_OF(order); i++)
        jl_register_set(&registers, i, (uint64_t)saved[order[i]]);
    if (!judge_step(&registers))
        siglongjmp(run_over, 1);

    struct jl_x86_instruction next;
    if (!jl_decode_bytes((const unsigned char *)(uintptr_t)pc, JL_LONGEST_INSTRUCTION, pc, &next))
        abort();
    if (next.operation == JL_OP_CALL)
        machine.shadow[machine.depth++] = jl_instruction_end(&next);
    machine.depth -= next.operation == JL_OP_RETURN;
}

void run_once(uint64_t entry, uint64_t choices)
{
    void (*launch)(uint64_t choices, uint64_t entry, void *stack_top);
    memcpy(&launch, &machine.launcher, sizeof launch);
    machine.shadow[0] = (uintptr_t)machine.launcher + ROOT_END - 1;
    machine.shadow[1] = (uintptr_t)machine.launcher + sizeof launcher - 1;
    machine.depth = 2;
    if (!sigsetjmp(run_over, 1))
        launch(choices, entry, machine.stack + STACK_SIZE);
}

void prepare_machine(unsigned char *memory)
{
    static unsigned char handler_stack[1 << 20];
    (void)memory;
    machine.cpu = &jl_cpu_x86_64;
    memcpy(machine.launcher, launcher, sizeof launcher);
    machine.root_size = ROOT_END;
    machine.launcher_size = sizeof launcher;
    jl_rule_at_entry(machine.cpu, &machine.launcher_rule);
    machine.launcher_rule.cfa.offset[0] = LAUNCHER_FRAME;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
}

void *create_analyser(const struct jl_code_source *source, struct jl_rule_set *rules)
{
    return jl_analyser_create(source, rules);
}

void destroy_analyser(void *analyser)
{
    jl_analyser_destroy(analyser);
}

void begin_sample(void *analyser)
{
    jl_stepper_begin_sample(analyser);
}

enum jl_ending step_by_analysis(void *analyser, struct jl_walk *walk,
                                const struct jl_walk_callbacks *callbacks)
{
    return jl_stepper_step(analyser, walk, callbacks, NULL);
}
