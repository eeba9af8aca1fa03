/* For optional libraries, which are loaded with dlopen when they are first needed. */
#ifndef JL_SUPPORT_PLUGIN_H
#define JL_SUPPORT_PLUGIN_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Sets the function pointer at `pointer`. ISO C has no cast from dlsym's result to one. */
static inline bool jl_load_function(void *library, const char *name, void *pointer)
{
    void *function = dlsym(library, name);
    memcpy(pointer, &function, sizeof function);
    return function;
}

#endif
