/*
 * Spends CPU time in the function NAME, as a program or as a plug-in. Builds that differ only in a
 * NAME of the same length have the same size and layout.
 */
#include <stdlib.h>

#include "burn.h"

#ifdef BALLAST
const char ballast[BALLAST] = {1};
#endif

#define JOIN(first, second) first##second
#define INLINED(name) JOIN(name, Inlined)

static inline void INLINED(NAME)(double milliseconds)
{
    burn(milliseconds);
}

FRAME void NAME(double milliseconds)
{
    INLINED(NAME)(milliseconds);
    KEEP_FRAME();
}

void entry(double milliseconds)
{
    NAME(milliseconds);
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    entry(count > 1 ? atof(arguments[1]) : 0);
    return 0;
}
