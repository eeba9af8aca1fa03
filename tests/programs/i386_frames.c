/* A 32-bit program with no C library. It burns CPU under frames with and without a record. */
#define FRAME __attribute__((noipa))
#define BARE __attribute__((noipa, optimize("omit-frame-pointer")))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* Most of its time goes to a prologue and an epilogue, where ebp is its caller's. */
FRAME void brief(void)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "ebx", "esi", "edi");
}

FRAME void calls_brief(void)
{
    for (int i = 0; i < 100000; i++)
        brief();
}

BARE void spoils_ebp(void)
{
    __asm__ volatile("mov $300000, %%ebp; 1: dec %%ebp; jnz 1b" : : : "ebp");
}

BARE void bare(void)
{
    volatile char pad[40];
    pad[0] = 0;
    spoils_ebp();
    KEEP_FRAME();
}

FRAME void leaf(void)
{
    for (int i = 0; i < 300000; i++)
        KEEP_FRAME();
}

/* Its frame's size is not in its code, and it builds no record. */
void unsized(int size);
__asm__(".text\n .type unsized, @function\n unsized: push %ebx\n mov 8(%esp), %ebx\n"
        "sub %ebx, %esp\n call leaf\n add %ebx, %esp\n pop %ebx\n ret\n"
        ".size unsized, . - unsized\n");

FRAME void middle(void)
{
    calls_brief();
    bare();
    unsized(32);
    KEEP_FRAME();
}

static int has_used_enough(void)
{
    enum {
        CLOCK_GETTIME = 265,
        THREAD_CPU_TIME = 3
    };
    int time[2] = {0}, result = CLOCK_GETTIME;
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(THREAD_CPU_TIME), "c"(time) : "memory");
    return time[0] || time[1] > 400000000;
}

FRAME void outer(void)
{
    while (!has_used_enough())
        middle();
}

void _start(void)
{
    outer();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
