/*
 * Moves its text to other memory, as programs do to get huge pages, and then spends CPU time in it.
 * Arguments: how (mremap, fixed, late, memfd or foreign), what (part or all), and milliseconds. As
 * a library, entry does the same. "late" waits for input before it fills the new memory. "foreign"
 * puts generated code there, which is no copy.
 */
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#define HOT __attribute__((section("hot"), noipa))
#define PAGE 4096

extern char __start_hot[] __attribute__((visibility("hidden")));

__attribute__((aligned(PAGE))) HOT static void leaf(void)
{
    for (int i = 0; i < 1000000; i++)
        KEEP_FRAME();
}

HOT static void middle(void)
{
    leaf();
    KEEP_FRAME();
}

__asm__(".section hot,\"ax\"\n.subsection 1\n.balign 4096\n.text");

struct range {
    char *start;
    size_t size;
};

static int find_text(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size;
    for (int i = 0; i < image->dlpi_phnum; i++) {
        uintptr_t start = image->dlpi_addr + image->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + image->dlpi_phdr[i].p_memsz;
        if (image->dlpi_phdr[i].p_type == PT_LOAD && (uintptr_t)__start_hot - start < end - start)
            *(struct range *)context = (struct range){(char *)(start & -PAGE),
                                                      ((end + PAGE - 1) & -PAGE) - (start & -PAGE)};
    }
    return 0;
}

static void *map(void *place, size_t size, int access, int flags, int fd)
{
    void *mapped = mmap(place, size, access, MAP_PRIVATE | flags, fd, 0);
    if (mapped == MAP_FAILED)
        exit(1);
    return mapped;
}

static void move(const char *how, struct range text)
{
    static const unsigned char count_down[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    char *copy = map(NULL, text.size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
    memcpy(copy, text.start, text.size);
    if (strcmp(how, "foreign") == 0) {
        memset(copy, 0xcc, text.size);
        memcpy(copy, count_down, sizeof count_down);
    }
    if (strcmp(how, "mremap") == 0) {
        mprotect(copy, text.size, PROT_READ | PROT_EXEC);
        if (mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
            MAP_FAILED)
            exit(1);
    } else if (strcmp(how, "memfd") == 0) {
        int fd = memfd_create("text", 0);
        if (write(fd, copy, text.size) < 0)
            exit(1);
        map(text.start, text.size, PROT_READ | PROT_EXEC, MAP_FIXED, fd);
    } else {
        map(text.start, text.size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_ANONYMOUS | MAP_FIXED,
            -1);
        if (strcmp(how, "late") == 0 &&
            (write(STDOUT_FILENO, "blank\n", 6) < 0 || read(STDIN_FILENO, &(char){0}, 1) < 0))
            exit(1);
        memcpy(text.start, copy, text.size);
        mprotect(text.start, text.size, PROT_READ | PROT_EXEC);
    }
}

#ifdef AS_LIBRARY
#define main entry
#endif

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    struct range text = {__start_hot, PAGE};
    if (strcmp(arguments[2], "all") == 0)
        dl_iterate_phdr(find_text, &text);
    move(arguments[1], text);
    if (write(STDOUT_FILENO, "moved\n", 6) < 0)
        return 1;
    void (*work)(void) = strcmp(arguments[1], "foreign") == 0 ? leaf : middle;
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < atof(arguments[3]))
        work();
    return 0;
}
