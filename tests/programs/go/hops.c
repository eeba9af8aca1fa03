/* The C side of the generated Go program. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>

void enter(uintptr_t function);

__attribute__((noinline)) void c_burn(long turns)
{
    for (; turns; turns--)
        __asm__ volatile("" : "+r"(turns));
}

/* alloca makes its frame depend on rbp, which Go code does not keep for it. */
__attribute__((noinline)) void c_hop(uintptr_t function)
{
    void *room = alloca(16 + function % 64);
    enter(function);
    __asm__ volatile("" : : "r"(room) : "memory");
}

void *c_thread(void *function)
{
    c_hop((uintptr_t)function);
    return NULL;
}

__attribute__((noinline)) void c_spawn(uintptr_t function)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, c_thread, (void *)function) == 0)
        pthread_join(thread, NULL);
}
