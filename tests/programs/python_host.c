/* python_host SCRIPT ARGUMENT: a program that embeds CPython. */
#include <stdlib.h>

int Py_BytesMain(int count, char **arguments);

__attribute__((noinline)) static int run_embedded(int count, char **arguments)
{
    return Py_BytesMain(count, arguments) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    exit(run_embedded(count, arguments));
}
