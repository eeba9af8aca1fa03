/* native_shapes SHAPE: native stacks that only unwind tables can get through. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static FRAME void leaf(void)
{
    burn(150);
    KEEP_FRAME();
}

static FRAME void in_vdso(void)
{
    double end = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + 150;
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (int i = 0; i < 10000; i++)
            milliseconds_on(CLOCK_MONOTONIC);
    }
}

static FRAME void handler(int number)
{
    (void)number;
    leaf();
    KEEP_FRAME();
}

static FRAME void interrupted(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static void do_nothing(int number)
{
    (void)number;
}

/* Much of this is spent in the kernel, returning from the handler. */
static FRAME void interrupted_often(void)
{
    signal(SIGUSR1, do_nothing);
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < 300)
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
}

/* gcc describes a realigned frame of varying size with DWARF expressions. */
static FRAME void realigned(size_t size, long a, long b, long c, long d, long e, long on_the_stack)
{
    _Alignas(64) char aligned[64];
    char *varying = alloca(size);
    __asm__ volatile("" ::"r"(aligned), "r"(varying), "r"(a + b + c + d + e) : "memory");
    leaf();
    __asm__ volatile("" ::"m"(on_the_stack) : "memory");
}

/* Its frame is found through rbx, which the function that it calls saves and overwrites. */
void framed_by_rbx(void (*callee)(void));
__asm__(".text\n.globl framed_by_rbx\n.type framed_by_rbx, @function\nframed_by_rbx:\n"
        ".cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx, -16\n"
        "mov %rsp, %rbx\n.cfi_def_cfa_register rbx\nand $-256, %rsp\ncall *%rdi\n"
        "mov %rbx, %rsp\n.cfi_def_cfa_register rsp\npop %rbx\n.cfi_def_cfa_offset 8\nret\n"
        ".cfi_endproc\n.size framed_by_rbx, . - framed_by_rbx\n");

static FRAME void overwrites_rbx(void)
{
    __asm__ volatile("xor %%ebx, %%ebx" ::: "rbx");
    leaf();
    KEEP_FRAME();
}

static FRAME void *in_thread(void *unused)
{
    leaf();
    return unused;
}

static FRAME void in_child(const char *program)
{
    leaf();
    execl(program, "again", "plain", NULL);
}

static FRAME void outer(const char *shape, const char *program)
{
    pthread_t thread;
    if (strcmp(shape, "vdso") == 0)
        in_vdso();
    else if (strcmp(shape, "signal") == 0)
        interrupted();
    else if (strcmp(shape, "signals") == 0)
        interrupted_often();
    else if (strcmp(shape, "realigned") == 0)
        realigned(strlen(shape), 1, 2, 3, 4, 5, 6);
    else if (strcmp(shape, "rbx") == 0)
        framed_by_rbx(overwrites_rbx);
    else if (strcmp(shape, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    else if (strcmp(shape, "family") == 0 && fork() == 0)
        in_child(program);
    else if (strcmp(shape, "family") == 0)
        wait(NULL);
    else
        leaf();
    while (strcmp(shape, "forever") == 0 && puts("running") >= 0 && fflush(stdout) == 0)
        leaf();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    outer(argc > 1 ? argv[1] : "plain", argv[0]);
    return 0;
}
