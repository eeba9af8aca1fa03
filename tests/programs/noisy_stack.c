/* Spends a quarter of a second of CPU time under 16 KiB of stack that does not compress. */
#include <stdlib.h>
#include <time.h>

int main(void)
{
    volatile long noise[2048];
    while (clock() < CLOCKS_PER_SEC / 4)
        for (size_t i = 0; i < sizeof noise / sizeof *noise; i++)
            noise[i] = random();
    return noise[0] < 0;
}
