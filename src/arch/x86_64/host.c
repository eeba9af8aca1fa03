#include "arch/host.h"

#if JL_HOST_HAS_TSC
uint64_t jl_host_read_tsc(void)
{
    return __builtin_ia32_rdtsc();
}
#endif

#if defined(__x86_64__) && defined(__LP64__)

#include <signal.h>
#include <sys/ucontext.h>

#include "arch/x86_64/registers.h"
#include "base/array.h"

JL_OPAQUE_TO_CALLERS void jl_call_on_stack(void (*function)(void *), void *argument, void *top)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    __asm__ volatile("mov %%rsp, %%rbx\n\t"
                     "mov %2, %%rsp\n\t"
                     "call *%1\n\t"
                     "mov %%rbx, %%rsp"
                     : "+D"(argument), "+a"(function), "+S"(top)
                     :
                     : "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
}

JL_OPAQUE_TO_CALLERS void
jl_call_with_registers(void (*function)(void *, const struct jl_registers *), void *argument)
{
    const struct jl_cpu *cpu = &jl_cpu_x86_64;
    struct jl_registers registers = {.known = cpu->callee_saved | UINT32_C(1) << cpu->sp};
    uint64_t pc;
    __asm__ volatile("mov %%rbx, 24(%1)\n\t"
                     "mov %%rbp, 48(%1)\n\t"
                     "mov %%rsp, 56(%1)\n\t"
                     "mov %%r12, 96(%1)\n\t"
                     "mov %%r13, 104(%1)\n\t"
                     "mov %%r14, 112(%1)\n\t"
                     "mov %%r15, 120(%1)\n\t"
                     "lea 0(%%rip), %0"
                     : "=a"(pc)
                     : "c"(registers.value)
                     : "memory");
    registers.pc.address = pc;
    function(argument, &registers);
}

#if defined(__linux__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (unsigned i = 0; i < JL_COUNT_OF(order); i++)
        jl_register_set(registers, i, (uint64_t)machine->gregs[order[i]]);
    registers->pc = (struct jl_pc){registers->value[JL_X86_RIP], false};
}

#elif defined(__APPLE__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const _STRUCT_MCONTEXT *machine = ((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    const _STRUCT_X86_THREAD_STATE64 *state = &machine->__ss;
    const uint64_t values[] = {state->__rax, state->__rdx, state->__rcx, state->__rbx, state->__rsi,
                               state->__rdi, state->__rbp, state->__rsp, state->__r8,  state->__r9,
                               state->__r10, state->__r11, state->__r12, state->__r13, state->__r14,
                               state->__r15, state->__rip};
    for (unsigned i = 0; i < JL_COUNT_OF(values); i++)
        jl_register_set(registers, i, values[i]);
    registers->pc = (struct jl_pc){state->__rip, false};
}

#elif defined(__FreeBSD__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    registers->known = 0;
    const register_t values[] = {machine->mc_rax, machine->mc_rdx, machine->mc_rcx, machine->mc_rbx,
                                 machine->mc_rsi, machine->mc_rdi, machine->mc_rbp, machine->mc_rsp,
                                 machine->mc_r8,  machine->mc_r9,  machine->mc_r10, machine->mc_r11,
                                 machine->mc_r12, machine->mc_r13, machine->mc_r14, machine->mc_r15,
                                 machine->mc_rip};
    for (unsigned i = 0; i < JL_COUNT_OF(values); i++)
        jl_register_set(registers, i, (uint64_t)values[i]);
    registers->pc = (struct jl_pc){(uint64_t)machine->mc_rip, false};
}

#elif defined(__NetBSD__)

void jl_registers_of_context(const void *context, struct jl_registers *registers)
{
    const ucontext_t *interrupted = context;
    const __greg_t *values = interrupted->uc_mcontext.__gregs;
    registers->known = 0;
    static const uint8_t order[] = {_REG_RAX, _REG_RDX, _REG_RCX, _REG_RBX, _REG_RSI, _REG_RDI,
                                    _REG_RBP, _REG_RSP, _REG_R8,  _REG_R9,  _REG_R10, _REG_R11,
                                    _REG_R12, _REG_R13, _REG_R14, _REG_R15, _REG_RIP};
    for (unsigned i = 0; i < JL_COUNT_OF(order); i++)
        jl_register_set(registers, i, values[order[i]]);
    registers->pc = (struct jl_pc){_UC_MACHINE_PC(interrupted), false};
}

#endif
#endif
