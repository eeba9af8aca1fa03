/* many_functions COUNT: generates that many small functions, and runs each for a moment. */
#include <jitlens.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SLOT = 32,
    ROUNDS = 10000
};

/* Counts its argument down to 0. */
static const unsigned char countdown[] = {
#ifdef __aarch64__
    0x00, 0x04, 0x00, 0x71, 0xe1, 0xff, 0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6,
#else
    0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3,
#endif
};

int main(int count, char **arguments)
{
    size_t functions = count == 2 ? strtoul(arguments[1], NULL, 10) : 0;
    char *code = mmap(NULL, functions * SLOT, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct jitlens_agent *agent;
    if (code == MAP_FAILED || jitlens_open(NULL, &agent))
        return 1;
    for (size_t i = 0; i < functions; i++, code += SLOT) {
        char name[32];
        snprintf(name, sizeof name, "generated_%zu", i);
        memcpy(code, countdown, sizeof countdown);
        __builtin___clear_cache(code, code + sizeof countdown);
        if (jitlens_register(agent, name, code, sizeof countdown))
            return 1;
        void (*function)(int);
        memcpy(&function, &code, sizeof function);
        function(ROUNDS);
    }
    jitlens_close(agent);
    return 0;
}
