/*
 * stack_switches MILLISECONDS: burns that long under each way of changing stacks, in a thread that
 * is named after it. The new stack lies just below a live return address, as Go's system stack
 * does, so a walk that misses the switch finds a false way to the root.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#include "burn.h"

enum {
    STACK_WORDS = 2048
};

typedef void switcher(void **top, void (*function)(void));
switcher lost_with_table, lost_without_table, kept_with_table, kept_without_table, lost_as_root,
    kept_as_root, same_stack_as_root, zeroes_rbp, first_frame, returns_to_exit, returns_to_resume;

__asm__(
    ".macro function name\n .type \\name, @function\n \\name:\n .endm\n"
    ".macro end name\n .size \\name, . - \\name\n .endm\n"
    ".section .tbss, \"awT\", @nobits\n .balign 8\n saved_rsp: .zero 8\n .text\n"
    ".macro switch\n mov %rsp, %fs:saved_rsp@tpoff\n lea -8(%rdi), %rsp\n .endm\n"
    ".macro switch_back\n mov %fs:saved_rsp@tpoff, %rsp\n .endm\n"
    ".macro call_by_tls\n switch\n push %rax\n call *%rsi\n switch_back\n ret\n .endm\n"
    ".macro call_by_slot\n mov %rsp, %rax\n lea -8(%rdi), %rsp\n push %rax\n call *%rsi\n"
    "  mov (%rsp), %rsp\n ret\n .endm\n"

    "function lost_with_table\n .cfi_startproc\n"
    "  mov %rsp, %fs:saved_rsp@tpoff\n mov %rdi, %rsp\n call *%rsi\n switch_back\n ret\n"
    "  .cfi_endproc\n end lost_with_table\n"
    "function lost_without_table\n call_by_tls\n end lost_without_table\n"
    "function kept_with_table\n .cfi_startproc\n call_by_slot\n .cfi_endproc\n"
    "  end kept_with_table\n"
    "function kept_without_table\n call_by_slot\n end kept_without_table\n"
    "function lost_as_root\n .cfi_startproc\n .cfi_undefined rip\n call_by_tls\n .cfi_endproc\n"
    "  end lost_as_root\n"
    "function kept_as_root\n .cfi_startproc\n .cfi_undefined rip\n call_by_slot\n .cfi_endproc\n"
    "  end kept_as_root\n"
    "function same_stack_as_root\n .cfi_startproc\n .cfi_undefined rip\n"
    "  push %rax\n call *%rsi\n pop %rax\n ret\n .cfi_endproc\n end same_stack_as_root\n"
    /* It looks like a thread's start, but its system call is getpid. */
    "function zeroes_rbp\n push %rbp\n mov %rsp, %fs:saved_rsp@tpoff\n mov %rdi, %rsp\n"
    "  xor %ebp, %ebp\n call *%rsi\n mov $39, %eax\n syscall\n switch_back\n pop %rbp\n ret\n"
    "  end zeroes_rbp\n"

    /* Coroutines. The first two never come back, and end their thread. */
    "function first_frame\n .cfi_startproc\n .cfi_undefined rip\n mov %rdi, %rsp\n call *%rsi\n"
    "  jmp coroutine_exit\n .cfi_endproc\n end first_frame\n"
    "function returns_to_exit\n .cfi_startproc\n mov %rdi, %rsp\n lea coroutine_exit(%rip), %rax\n"
    "  push %rax\n jmp *%rsi\n ret\n .cfi_endproc\n end returns_to_exit\n"
    "function coroutine_exit\n .cfi_startproc\n mov $60, %eax\n xor %edi, %edi\n syscall\n hlt\n"
    "  .cfi_endproc\n end coroutine_exit\n"
    "function returns_to_resume\n .cfi_startproc\n mov %rsp, %fs:saved_rsp@tpoff\n mov %rdi, %rsp\n"
    "  lea resume(%rip), %rax\n push %rax\n jmp *%rsi\n .fill 8, 1, 0x90\n ret\n .cfi_endproc\n"
    "  end returns_to_resume\n"
    "function neighbour\n .cfi_startproc\n .fill 8, 1, 0x90\n ret\n .cfi_endproc\n end neighbour\n"
    "function resume\n .cfi_startproc\n switch_back\n ret\n .cfi_endproc\n end resume\n");

static double duration;

static FRAME void leaf(void)
{
    burn(duration);
    KEEP_FRAME();
}

static void in_context(void **top, void (*function)(void))
{
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = top - STACK_WORDS / 2, .ss_size = STACK_WORDS * 4};
    there.uc_link = &here;
    makecontext(&there, function, 0);
    swapcontext(&here, &there);
}

static FRAME void handler(int number)
{
    (void)number;
    leaf();
    KEEP_FRAME();
}

static void in_handler(void **top, void (*function)(void))
{
    (void)top, (void)function;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static FRAME void middle(switcher *change, void **top)
{
    change(top, leaf);
    KEEP_FRAME();
}

/* Calls middle from below a gap, and gives it the gap's top, which is this frame's return slot. */
void outer(switcher *change, void (*call)(switcher *, void **));
__asm__("function outer\n .cfi_startproc\n mov %rsi, %rax\n mov %rsp, %rsi\n"
        "  sub $16392, %rsp\n .cfi_def_cfa_offset 16400\n call *%rax\n"
        "  add $16392, %rsp\n .cfi_def_cfa_offset 8\n ret\n .cfi_endproc\n end outer\n");

struct way {
    const char *name;
    switcher *change;
};

/* The perf sampler's copy would stop at a page that was never touched. */
static FRAME void touch_stack(void)
{
    volatile char pages[2 * STACK_WORDS * sizeof(void *)];
    for (size_t i = 0; i < sizeof pages; i += 1024)
        pages[i] = 0;
}

static FRAME void *run(void *argument)
{
    const struct way *way = argument;
    void (*volatile start)(switcher *, void (*)(switcher *, void **)) = outer;
    pthread_setname_np(pthread_self(), way->name);
    touch_stack();
    start(way->change, middle);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct way ways[] = {{"lost_table", lost_with_table},
                                {"lost_bare", lost_without_table},
                                {"kept_table", kept_with_table},
                                {"kept_bare", kept_without_table},
                                {"lost_root", lost_as_root},
                                {"kept_root", kept_as_root},
                                {"same_root", same_stack_as_root},
                                {"zeroes_rbp", zeroes_rbp},
                                {"first_frame", first_frame},
                                {"to_exit", returns_to_exit},
                                {"to_resume", returns_to_resume},
                                {"context", in_context},
                                {"handler", in_handler}};
    duration = argc > 1 ? atof(argv[1]) : 0;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run, &ways[i]) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
