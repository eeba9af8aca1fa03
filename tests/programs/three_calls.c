/* Spends a fixed amount of CPU time in leaf, called from middle, called from outer. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void leaf(void)
{
    volatile unsigned local = 0; /* so that it has a frame of its own */
    for (unsigned i = 0; i < 1000000; i++)
        local += i;
    sink = local + (unsigned)rand();
}

__attribute__((noinline)) static void middle(void)
{
    leaf();
    sink++;
}

__attribute__((noinline)) static void outer(void)
{
    middle();
    sink++;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 8)
        outer();
    return 0;
}
