/*
 * stacks_aarch64 MILLISECONDS: burns that long on each of several stacks that are hard on this CPU,
 * and then sleeps in two ways. Build it with -mbranch-protection=standard.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
    STACK_SIZE = 256 << 10,
    ROUNDS = 5
};

static double duration;

static FRAME void leaf(void)
{
    burn(duration);
    KEEP_FRAME();
}

static FRAME void handler(int signal)
{
    (void)signal;
    leaf();
    KEEP_FRAME();
}

static FRAME void signalled(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static FRAME void *threaded(void *nothing)
{
    leaf();
    KEEP_FRAME();
    return nothing;
}

/* Its table says nothing of the switch. The way back is in x19. */
void switched(void (*function)(void), char *top);
__asm__(".text\n .type switched, @function\n switched: .cfi_startproc\n"
        " stp x19, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n"
        " .cfi_offset x19, -16\n .cfi_offset x30, -8\n"
        " mov x19, sp\n mov sp, x1\n blr x0\n mov sp, x19\n"
        " ldp x19, x30, [sp], 16\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n ret\n"
        " .cfi_endproc\n .size switched, . - switched\n");

static char *with_tag(char *pointer)
{
    return (char *)((uintptr_t)pointer | UINT64_C(0x5a) << 56);
}

static FRAME void on_context(void)
{
    leaf();
    KEEP_FRAME();
}

static FRAME void on_tagged_context(void)
{
    leaf();
    KEEP_FRAME();
}

static FRAME void run_context(void (*function)(void), char *stack)
{
    static ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    context.uc_link = &back;
    makecontext(&context, function, 0);
    swapcontext(&back, &context);
    KEEP_FRAME();
}

static FRAME void sleep_in_frame(const struct timespec *time)
{
    nanosleep(time, NULL);
    KEEP_FRAME();
}

/* syscall() keeps its return address in x30. */
static FRAME void sleep_in_leaf(const struct timespec *time)
{
    syscall(SYS_nanosleep, time, NULL);
    KEEP_FRAME();
}

/* The perf sampler's copy ends at a page that was never used, as in a signal's frame. */
static FRAME void touch_stack(void)
{
    for (volatile char room[32 << 10], *at = room; at < room + sizeof room; at += 1024)
        *at = 0;
}

/* In rounds, so that a recorder which is held up for a while misses no stack altogether. */
int main(int count, char **words)
{
    char *stack = malloc(STACK_SIZE);
    duration = count > 1 ? atof(words[1]) / ROUNDS : 0;
    struct timespec time = {(time_t)duration / 1000, (long)duration % 1000 * 1000000};
    touch_stack();
    prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        signalled();
        switched(leaf, stack + STACK_SIZE);
        run_context(on_context, stack);
        run_context(on_tagged_context, with_tag(stack));
        sleep_in_frame(&time);
        sleep_in_leaf(&time);
        if (pthread_create(&thread, NULL, threaded, NULL) || pthread_join(thread, NULL))
            abort();
    }
    free(stack);
    return 0;
}
