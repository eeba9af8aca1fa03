#include "builtin/cpu.h"

#include "arch/aarch64/registers.h"

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

/* GCC would otherwise look inside, and trust the callee to keep the vector registers. */
#if __has_attribute(noipa)
#define OPAQUE_TO_CALLERS __attribute__((noipa))
#else
#define OPAQUE_TO_CALLERS __attribute__((noinline))
#endif

/* Asking for the frame's address gives it a frame pointer, by which debuggers find the way back. */
OPAQUE_TO_CALLERS void jl_call_on_stack(void (*function)(void *), void *argument, void *top)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx\n\t"
                     "mov %2, %%rsp\n\t"
                     "call *%1\n\t"
                     "mov %%rbx, %%rsp"
                     : "+D"(argument), "+a"(function), "+S"(top)
                     :
                     : "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
#else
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
#endif
}

OPAQUE_TO_CALLERS void jl_call_with_registers(void (*function)(void *, const struct jl_registers *),
                                              void *argument)
{
    const struct jl_cpu *cpu = jl_cpu_for(JL_ARCH_HOST);
    struct jl_registers registers = {.known = cpu->callee_saved | UINT32_C(1) << cpu->sp};
    uint64_t pc;
#ifdef __x86_64__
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
#else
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
#endif
    registers.pc.address = pc;
    function(argument, &registers);
}

#endif
