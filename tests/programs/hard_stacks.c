/*
 * hard_stacks MILLISECONDS SHAPE...: burns that long on each of the named stacks, which one fixed
 * copy from the stack pointer cannot hold. It does so on the main thread, and then on another.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"

enum {
    KIB = 1024,
    STACK_SIZE = 256 * KIB
};

static double duration;

/* Runs a function on another stack. The only way back is a slot there, as the CFI says. */
void call_on_stack(char *top, void (*function)(void));
__asm__(".text\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        "    .cfi_startproc\n"
        "    mov %rsp, -16(%rdi)\n"
        "    lea -16(%rdi), %rsp\n"
        "    .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\n" /* CFA = [rsp] + 8 */
        "    call *%rsi\n"
        "    mov (%rsp), %rsp\n"
        "    .cfi_def_cfa rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n");

/* Far from the threads' stacks and from each other, as in a program with a large heap. */
static char *new_stack(void)
{
    char *area =
        mmap(NULL, 16 * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        abort();
    return area;
}

static FRAME void leaf(void)
{
    burn(duration);
    KEEP_FRAME();
}

static FRAME void descend(int depth, void (*bottom)(void))
{
    char frame[4 * KIB];
    memset(frame, depth, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    if (depth)
        descend(depth - 1, bottom);
    else
        bottom();
    KEEP_FRAME();
}

static FRAME void untouched(void)
{
    char frame[120 * KIB];
    __asm__ volatile("" : : "r"(frame) : "memory");
    leaf();
    KEEP_FRAME();
}

static FRAME void deep(void)
{
    descend(40, leaf);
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
    sigaltstack(&(stack_t){.ss_sp = new_stack(), .ss_size = STACK_SIZE}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static FRAME void switch_to_leaf(void)
{
    call_on_stack(new_stack() + STACK_SIZE, leaf);
    KEEP_FRAME();
}

static FRAME void switched(void)
{
    descend(20, switch_to_leaf);
    KEEP_FRAME();
}

/* These two cannot be known from the first sample. */
static FRAME void nested(void)
{
    call_on_stack(new_stack() + STACK_SIZE, switch_to_leaf);
    KEEP_FRAME();
}

static FRAME void descend_to_leaf(void)
{
    descend(12, leaf);
    KEEP_FRAME();
}

static FRAME void roomy(void)
{
    call_on_stack(new_stack() + STACK_SIZE, descend_to_leaf);
    KEEP_FRAME();
}

static FRAME void *outer(void *names)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"untouched", untouched}, {"deep", deep},     {"signalled", signalled},
                  {"switched", switched},   {"nested", nested}, {"roomy", roomy}};
    for (char **name = names; *name; name++)
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            if (!strcmp(*name, shapes[i].name))
                shapes[i].run();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 3)
        return 2;
    duration = atof(argv[1]);
    outer(argv + 2);
    return pthread_create(&thread, NULL, outer, argv + 2) || pthread_join(thread, NULL);
}
