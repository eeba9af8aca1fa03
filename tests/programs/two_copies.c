/*
 * two_copies LIBRARY LIBRARY: loads two copies of libjitlens, which open and register at the same
 * time, and then forks. Prints the pids of the process and its child.
 */
#include <dlfcn.h>
#include <jitlens.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FUNCTIONS = 2000
};

struct copy {
    void *library;
    struct jitlens_agent *agent;
    unsigned char code[FUNCTIONS];
};

static pthread_barrier_t start;

#define CALL(copy, function) ((__typeof__(&(function)))(uintptr_t)dlsym((copy)->library, #function))

static void *use_copy(void *context)
{
    struct copy *copy = context;
    pthread_barrier_wait(&start);
    enum jitlens_status status = CALL(copy, jitlens_open)(NULL, &copy->agent);
    for (size_t i = 0; !status && i < FUNCTIONS; i++) {
        struct jitlens_function function = {
            sizeof function, "function", copy->code + i, 1, .lines = &(struct jitlens_line){0, 1},
            .line_count = 1};
        status = CALL(copy, jitlens_register_functions)(copy->agent, &function, 1);
    }
    if (status)
        fprintf(stderr, "%s\n", CALL(copy, jitlens_error)());
    return NULL;
}

int main(int argc, char **argv)
{
    static struct copy copies[2];
    pthread_t thread;
    for (int i = 0; i < 2 && i + 1 < argc; i++)
        copies[i].library = dlopen(argv[i + 1], RTLD_NOW | RTLD_LOCAL);
    if (!copies[0].library || !copies[1].library ||
        CALL(&copies[0], jitlens_open) == CALL(&copies[1], jitlens_open))
        return 1;
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&thread, NULL, use_copy, &copies[0]);
    use_copy(&copies[1]);
    pthread_join(thread, NULL);

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    printf("%d %d\n", getpid(), child);
    for (int i = 0; i < 2; i++)
        CALL(&copies[i], jitlens_close)(copies[i].agent);
    return 0;
}
