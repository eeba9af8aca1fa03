/*
 * interpreter SCRIPT MILLISECONDS [fork]: runs the script's `start` over and over, for that much
 * CPU time. With `fork`, a child does so. It prints the pid of the process that runs the script.
 *
 * A script has one instruction on each line that is not empty:
 *   def NAME ... end   a function
 *   call NAME          calls it within the same toy_eval
 *   native NAME        calls it through a C function and a new toy_eval
 *   generated NAME     the same, through generated code that a perf map names
 *   recurse DEPTH      calls the running function, until the stack has that many frames
 *   spin               works in toy_eval itself
 *   work               works in a C function
 *   damage             does that while its own frame holds nonsense
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/burn.h"
#include "toy/layout.h"

#define SPIN()                              \
    for (int turn = 0; turn < 2000; turn++) \
    KEEP_FRAME()

struct toy_vm toy_vm;
__thread struct toy_stack *toy_stack;

typedef void evaluator(const char *function);
evaluator toy_eval;

static void load(const char *path)
{
    char text[128];
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    snprintf(toy_vm.file, sizeof toy_vm.file, "%s", path);
    for (uint32_t line = 1; fgets(text, sizeof text, file); line++) {
        if (toy_vm.instruction_count == TOY_MAX_INSTRUCTIONS)
            errx(1, "%s is too long", path);
        struct toy_instruction *next = &toy_vm.instructions[toy_vm.instruction_count];
        next->line = line;
        toy_vm.instruction_count += sscanf(text, "%31s %31s", next->operation, next->operand) > 0;
    }
    fclose(file);
}

static FRAME void work(void)
{
    SPIN();
}

/* It is slow, so that many samples find a toy_eval that has no script frame yet. */
static FRAME uint32_t look_up(const char *name)
{
    SPIN();
    for (uint32_t i = 0; i < toy_vm.instruction_count; i++) {
        const struct toy_instruction *at = &toy_vm.instructions[i];
        if (strcmp(at->operation, "def") == 0 && strcmp(at->operand, name) == 0)
            return i;
    }
    errx(1, "no function is named %s", name);
}

static FRAME void call_back(const char *function)
{
    toy_eval(function);
    KEEP_FRAME();
}

static FRAME void *generate_trampoline(void)
{
    /* push rbp; mov rbp, rsp; call rsi; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    void *address = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || address == MAP_FAILED)
        err(1, "generating code");
    fprintf(map, "%lx %zx JS:*trampoline /other.js:7:1\n", (uintptr_t)address, sizeof code);
    fclose(map);
    return memcpy(address, code, sizeof code);
}

static FRAME uint64_t callers_sp(void)
{
    return (uintptr_t)__builtin_dwarf_cfa();
}

/* A sample can fall anywhere, so a frame is complete before it counts. */
static inline __attribute__((always_inline)) volatile struct toy_frame *push(uint64_t native_sp,
                                                                             uint32_t function)
{
    volatile struct toy_frame *frame = (struct toy_frame *)toy_stack->end;
    *frame = (struct toy_frame){native_sp, function, function};
    *(volatile uint64_t *)&toy_stack->end = (uintptr_t)(frame + 1);
    return frame;
}

FRAME void toy_eval(const char *function)
{
    static void (*trampoline)(const char *function, evaluator *);
    volatile struct toy_frame *entry = push(callers_sp(), look_up(function)), *frame = entry;
    while (frame >= entry) {
        const struct toy_instruction *at = &toy_vm.instructions[++frame->instruction];
        if (strcmp(at->operation, "end") == 0) {
            *(volatile uint64_t *)&toy_stack->end = (uintptr_t)frame--;
        } else if (strcmp(at->operation, "call") == 0) {
            frame = push(frame->native_sp, look_up(at->operand));
        } else if (strcmp(at->operation, "recurse") == 0) {
            if (frame - toy_stack->frames + 1 < strtol(at->operand, NULL, 10))
                frame = push(frame->native_sp, frame->function);
        } else if (strcmp(at->operation, "native") == 0) {
            call_back(at->operand);
        } else if (strcmp(at->operation, "generated") == 0) {
            trampoline = trampoline ? trampoline : generate_trampoline();
            trampoline(at->operand, toy_eval);
        } else if (strcmp(at->operation, "spin") == 0) {
            SPIN();
        } else if (strcmp(at->operation, "work") == 0) {
            work();
        } else if (strcmp(at->operation, "damage") == 0) {
            uint32_t own = frame->function;
            frame->function = TOY_MAX_INSTRUCTIONS;
            work();
            frame->function = own;
        } else {
            errx(1, "line %u: no instruction is named %s", at->line, at->operation);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: interpreter SCRIPT MILLISECONDS [fork]");
    load(argv[1]);
    toy_stack = malloc(sizeof *toy_stack);
    if (!toy_stack)
        err(1, "malloc");
    toy_stack->end = (uintptr_t)toy_stack->frames;
    toy_vm.stack = (uintptr_t)toy_stack;
    int status;
    if (argc > 3 && fork() != 0)
        return wait(&status) < 0 || status != 0;
    printf("%d\n", getpid());
    fflush(stdout);
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < strtod(argv[2], NULL))
        for (int i = 0; i < 10; i++)
            toy_eval("start");
    return 0;
}
