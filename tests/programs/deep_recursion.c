/* deep_recursion DEPTH: spends a fixed amount of CPU time in leaf, that many calls down. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void leaf(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (unsigned i = 0; i < 1000000; i++)
            sink += i;
}

__attribute__((noinline)) static void descend(long depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        leaf();
    sink++;
}

int main(int count, char **arguments)
{
    descend(count > 1 ? strtol(arguments[1], NULL, 10) : 0);
    return 0;
}
