/*
 * replaced_code jit | plugins A.so B.so | exec: two pieces of code take turns at one address, with
 * no map and no dump. Each one's frame size leads to a return address on the other's stack: to an
 * old one, or to an ancestor's. With SPIN_FRAME defined, this file is such a plug-in.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef SPIN_FRAME
__asm__(".globl spin\n .type spin, @function\n spin: .cfi_startproc\n sub $" SPIN_FRAME ", %rsp\n"
        ".cfi_adjust_cfa_offset " SPIN_FRAME "\n 1: dec %rdi\n jnz 1b\n add $" SPIN_FRAME ", %rsp\n"
        ".cfi_def_cfa_offset 8\n ret\n .cfi_endproc\n .size spin, . - spin\n");
#else
typedef void spinner(long count);

void inner(spinner *code, long count), outer(spinner *code, long count), decoy(void (*)(void));
__asm__(".macro caller name, frame, body:vararg\n .type \\name, @function\n \\name:\n"
        "  .cfi_startproc\n sub $\\frame, %rsp\n .cfi_def_cfa_offset \\frame + 8\n \\body\n"
        "  add $\\frame, %rsp\n .cfi_def_cfa_offset 8\n ret\n .cfi_endproc\n"
        "  .size \\name, . - \\name\n .endm\n"
        ".macro run_code\n push %rdi\n pop %rdx\n push %rsi\n pop %rdi\n"
        "  mov %rdx, (%rsp)\n mov %rdi, 8(%rsp)\n lea nothing(%rip), %rdi\n call decoy\n"
        "  mov 8(%rsp), %rdi\n call *(%rsp)\n .endm\n"
        ".macro run_inner\n lea inner(%rip), %rax\n call *%rax\n .endm\n"
        ".text\n nothing: ret\n"
        "caller decoy, 24, call *%rdi\n"
        "caller inner, 24, run_code\n"
        "caller outer, 8, run_inner\n");

static FRAME void run_for(spinner *code, double milliseconds)
{
    double end = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds;
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        outer(code, 300000);
}

static FRAME void while_settled(spinner *code)
{
    run_for(code, 200);
    KEEP_FRAME();
}

static void rest(void)
{
    nanosleep(&(struct timespec){1, 500000000}, NULL);
}

/* sub rsp, FRAME; a loop; add rsp, FRAME; ret */
static spinner *generate(unsigned char *area, unsigned char frame)
{
    const unsigned char code[] = {0x48, 0x83, 0xec, frame, 0x48, 0xff,  0xcf,
                                  0x75, 0xfb, 0x48, 0x83,  0xc4, frame, 0xc3};
    return (spinner *)memcpy(area, code, sizeof code);
}

static unsigned char *map_area(void)
{
    void *area = mmap((void *)0x200000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (area == MAP_FAILED)
        abort();
    return area;
}

/* Waits for a line before it begins, and for the end of its input as the next program. */
static int replace_program(bool is_next)
{
    char byte;
    if (write(1, "\n", 1) != 1 || (!is_next && read(0, &byte, 1) != 1))
        return 1;
    spinner *code = generate(map_area(), is_next ? 32 : 0);
    if (!is_next) {
        run_for(code, 100);
        return execl("/proc/self/exe", "replaced_code", "next", NULL);
    }
    while_settled(code);
    return write(1, "\n", 1) != 1 || read(0, &byte, 1) != 0;
}

static int replace_generated_code(void)
{
    unsigned char *area = map_area();
    for (int turn = 0; turn < 300; turn++)
        run_for(generate(area, turn % 2 * 32), 1 + rand() % 3);
    rest();
    while_settled(generate(area, 32));
    return 0;
}

/* The file has lost its name before it is mapped, so only root can open it, and only meanwhile. */
static void *load_deleted(const char *path)
{
    char name[32];
    int fd = link(path, "plugin.so") ? -1 : open("plugin.so", O_RDONLY);
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    void *library = fd < 0 || unlink("plugin.so") ? NULL : dlopen(name, RTLD_NOW);
    if (!library || close(fd))
        abort();
    return library;
}

static int replace_libraries(char **paths)
{
    for (int turn = 0; turn < 100; turn++) {
        void *library = load_deleted(paths[turn % 2]);
        run_for((spinner *)dlsym(library, "spin"), 2 + rand() % 5);
        dlclose(library);
    }
    spinner *last = (spinner *)dlsym(load_deleted(paths[1]), "spin");
    run_for(last, 20);
    rest();
    while_settled(last);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return replace_libraries(argv + 2);
    if (argc == 2 && strcmp(argv[1], "jit") != 0)
        return replace_program(strcmp(argv[1], "next") == 0);
    return replace_generated_code();
}
#endif
