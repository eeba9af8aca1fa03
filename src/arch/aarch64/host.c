#include "arch/host.h"

#if defined(__aarch64__) && defined(__LP64__)

#include <signal.h>
#include <sys/ucontext.h>

#include "arch/aarch64/registers.h"

JL_OPAQUE_TO_CALLERS void jl_call_on_stack(void (*function)(void *), void *argument, void *top)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    register void *first __asm__("x0") = argument;
    register void (*target)(void *) __asm__("x1") = function;
    register void *stack __asm__("x2") = top;
    __asm__ volatile("mov x19, sp\n\t"
                     "mov sp, %2\n\t"
#ifdef __arm64e__
                     "blraaz %1\n\t"
#else
                     "blr %1\n\t"
#endif
                     "mov sp, x19"
                     : "+r"(first), "+r"(target), "+r"(stack)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
                       "x15", "x16", "x17", "x19", "x30", "memory", "cc");
}

JL_OPAQUE_TO_CALLERS void
jl_call_with_registers(void (*function)(void *, const struct jl_registers *), void *argument)
{
    const struct jl_cpu *cpu = &jl_cpu_aarch64;
    struct jl_registers registers = {.known = cpu->callee_saved | UINT32_C(1) << cpu->sp};
    uint64_t pc;
    __asm__ volatile("stp x19, x20, [%1, 152]\n\t"
                     "stp x21, x22, [%1, 168]\n\t"
                     "stp x23, x24, [%1, 184]\n\t"
                     "stp x25, x26, [%1, 200]\n\t"
                     "stp x27, x28, [%1, 216]\n\t"
                     "stp x29, x30, [%1, 232]\n\t"
                     "mov %0, sp\n\t"
                     "str %0, [%1, 248]\n\t"
                     "adr %0, ."
                     : "=&r"(pc)
                     : "r"(registers.value)
                     : "memory");
    registers.known |= UINT32_C(1) << JL_ARM_LR;
    registers.pc.address = pc;
    function(argument, &registers);
}

#if defined(__linux__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    for (unsigned i = 0; i < JL_ARM_SP; i++)
        jl_register_set(registers, i, machine->regs[i]);
    jl_register_set(registers, JL_ARM_SP, machine->sp);
    registers->pc = (struct jl_pc){machine->pc, false};
}

#elif defined(__APPLE__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const _STRUCT_MCONTEXT *machine = ((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    /* On arm64e these four are signed. */
    uint64_t mask = jl_cpu_aarch64.code_mask;
    for (unsigned i = 0; i < JL_ARM_FP; i++)
        jl_register_set(registers, i, machine->__ss.__x[i]);
    jl_register_set(registers, JL_ARM_FP, __darwin_arm_thread_state64_get_fp(machine->__ss));
    jl_register_set(registers, JL_ARM_LR, __darwin_arm_thread_state64_get_lr(machine->__ss));
    jl_register_set(registers, JL_ARM_SP, __darwin_arm_thread_state64_get_sp(machine->__ss));
    registers->pc = (struct jl_pc){__darwin_arm_thread_state64_get_pc(machine->__ss) & mask, false};
}

#elif defined(__FreeBSD__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    for (unsigned i = 0; i < JL_ARM_LR; i++)
        jl_register_set(registers, i, (uint64_t)machine->mc_gpregs.gp_x[i]);
    jl_register_set(registers, JL_ARM_LR, (uint64_t)machine->mc_gpregs.gp_lr);
    jl_register_set(registers, JL_ARM_SP, (uint64_t)machine->mc_gpregs.gp_sp);
    registers->pc = (struct jl_pc){(uint64_t)machine->mc_gpregs.gp_elr, false};
}

#elif defined(__NetBSD__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const ucontext_t *interrupted = context;
    const __greg_t *values = interrupted->uc_mcontext.__gregs;
    registers->known = 0;
    for (unsigned i = 0; i <= JL_ARM_SP; i++)
        jl_register_set(registers, i, values[i]);
    registers->pc = (struct jl_pc){_UC_MACHINE_PC(interrupted), false};
}

#endif
#endif
