/*
 * A JIT for AArch64 whose code has no tables and no frame records: run calls outer, middle and
 * leaf, and leaf's twin calls back to C. It writes a perf map, unless it is given any argument. It
 * needs no library, so that a replay of it needs only this program: build it with -nostdlib
 * -static.
 */
#include <asm/unistd.h>
#include <stdint.h>

#define FRAME __attribute__((noipa))

enum {
    MILLISECONDS = 1500,
    OUTER = 0, /* places in the code, in words */
    MIDDLE = 11,
    LEAF = 21,
    TWIN = 26,
    END = 30
};

/* x0 counts down, and x1 is the callback. */
static const uint32_t code[END] = {
    /* outer signs its return address, and keeps it at the top of a large frame */
    0xd503233f, /* paciasp */
    0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
    0xd2846c0c, /* mov x12, 0x2360 */
    0xcb2c63ff, /* sub sp, sp, x12 */
    0xd280009d, /* mov x29, 4 */
    0x94000006, /* bl middle */
    0xd2846c0c, /* mov x12, 0x2360 */
    0x8b2c63ff, /* add sp, sp, x12 */
    0xa8c17bfd, /* ldp x29, x30, [sp], 16 */
    0xd50323bf, /* autiasp */
    0xd65f03c0, /* ret */
    /* middle keeps its own in x19 */
    0xa9be53f3, /* stp x19, x20, [sp, -32]! */
    0xaa1e03f3, /* mov x19, x30 */
    0xaa0103f4, /* mov x20, x1 */
    0x94000007, /* bl leaf */
    0xaa1403e1, /* mov x1, x20 */
    0x9400000a, /* bl twin */
    0xaa1303fe, /* mov x30, x19 */
    0xa8c253f3, /* ldp x19, x20, [sp], 32 */
    0xd65f03c0, /* ret */
    0,
    /* leaf leaves it in x30 */
    0xd10103ff, /* sub sp, sp, 64 */
    0xf1000400, /* subs x0, x0, 1 */
    0x54ffffe1, /* b.ne the last */
    0x910103ff, /* add sp, sp, 64 */
    0xd65f03c0, /* ret */
    /* twin saves it alone */
    0xf81f0ffe, /* str x30, [sp, -16]! */
    0xd63f0020, /* blr x1 */
    0xf84107fe, /* ldr x30, [sp], 16 */
    0xd65f03c0, /* ret */
};

static long call(long number, long a, long b, long c, long d)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = -1,
                     x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static char *put(char *at, const char *text)
{
    while (*text)
        *at++ = *text++;
    return at;
}

static char *put_number(char *at, uint64_t number, unsigned base)
{
    uint64_t unit = 1;
    while (number / unit >= base)
        unit *= base;
    for (; unit; unit /= base)
        *at++ = "0123456789abcdef"[number / unit % base];
    return at;
}

static void write_map(const uint32_t *start)
{
    static const char *const names[] = {" outer\n", " middle\n", " leaf\n", " twin\n"};
    static const unsigned places[] = {OUTER, MIDDLE, LEAF, TWIN, END};
    static char path[64], text[256];
    const long working_folder = -100, create_to_write = 0101;
    put(put_number(put(path, "/tmp/perf-"), call(__NR_getpid, 0, 0, 0, 0), 10), ".map");
    char *at = text;
    for (unsigned i = 0; i < 4; i++) {
        at = put(put_number(at, (uintptr_t)(start + places[i]), 16), " ");
        at = put(put_number(at, sizeof *code * (places[i + 1] - places[i]), 16), names[i]);
    }
    long file = call(__NR_openat, working_folder, (long)path, create_to_write, 0644);
    call(__NR_write, file, (long)text, at - text, 0);
}

static long cpu_milliseconds(void)
{
    const long process_time = 2;
    long time[2] = {0};
    call(__NR_clock_gettime, process_time, (long)time, 0, 0);
    return time[0] * 1000 + time[1] / 1000000;
}

static FRAME void callback(void)
{
    for (int i = 0; i < 200000; i++)
        __asm__ volatile("");
}

/* The perf sampler's copy ends at a page that was never used, as in outer's frame. */
static FRAME void touch_stack(void)
{
    for (volatile char room[16 << 10], *at = room; at < room + sizeof room; at += 1024)
        *at = 0;
}

FRAME void run(const long *arguments);
FRAME void run(const long *arguments)
{
    const long everything = 7, private_memory = 0x22;
    union {
        long address;
        volatile uint32_t *words;
        void (*outer)(long count, void (*callback)(void));
    } made = {call(__NR_mmap, 0, 1 << 16, everything, private_memory)};
    for (unsigned i = 0; i < END; i++) {
        made.words[i] = code[i];
        __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" ::"r"(made.words + i));
    }
    if (arguments[0] == 1)
        write_map((const uint32_t *)made.words);
    touch_stack();
    while (cpu_milliseconds() < MILLISECONDS)
        made.outer(400000, callback);
    call(__NR_exit, 0, 0, 0, 0);
}

__asm__(".text\n .globl _start\n .type _start, @function\n _start: .cfi_startproc\n"
        " .cfi_undefined x30\n mov x0, sp\n bl run\n .cfi_endproc\n .size _start, . - _start\n");
