/* many_stacks MILLISECONDS: uses that much CPU time in deep stacks that are nearly all different.
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 950,
    FORKS = 20
};

static volatile uint64_t sink;

__attribute__((noipa)) static void descend(unsigned depth, uint64_t path)
{
    if (!depth) {
        for (int i = 0; i < 20000; i++)
            sink += path;
    } else if (depth <= FORKS && path >> depth & 1) {
        descend(depth - 1, path);
        sink += 1;
    } else {
        descend(depth - 1, path);
        sink ^= 2;
    }
}

int main(int argc, char **argv)
{
    clock_t end = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;
    for (uint64_t path = 0; clock() < end; path += 2)
        descend(DEPTH, path);
    return 0;
}
