/* Loads libruby once it is running, so that its thread-locals are in a block of their own. */
#include <dlfcn.h>
#include <stdio.h>

_Thread_local volatile long own_thread_locals[40];

int main(int count, char **words)
{
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return fprintf(stderr, "%s\n", dlerror());
    void (*init_stack)(void *), (*init)(void), *(*options)(int, char **);
    int (*run_node)(void *);
    *(void **)&init_stack = dlsym(library, "ruby_init_stack");
    *(void **)&init = dlsym(library, "ruby_init");
    *(void **)&options = dlsym(library, "ruby_options");
    *(void **)&run_node = dlsym(library, "ruby_run_node");
    init_stack(&library);
    init();
    own_thread_locals[0] = run_node(options(count - 1, words + 1));
    return (int)own_thread_locals[0];
}
