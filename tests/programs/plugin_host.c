/*
 * plugin_host delete|overwrite ROUNDS: copies alpha and bravo in turn to plugin.so and runs that.
 * plugin_host many COUNT: loads the files 0.so and up, and runs the last.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "burn.h"

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(1);
    return library;
}

static void run(void *library, double milliseconds)
{
    void (*entry)(double);
    *(void **)&entry = dlsym(library, "entry");
    entry(milliseconds);
}

static void use(const char *source, bool deletes)
{
    int from = open(source, O_RDONLY), to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0755);
    if (sendfile(to, from, NULL, 1 << 24) <= 0)
        exit(1);
    close(from);
    close(to);
    void *library = load("./plugin.so");
    if (deletes)
        unlink("plugin.so");
    run(library, 60);
    dlclose(library);
}

static FRAME void use_first(bool deletes)
{
    use("alpha", deletes);
    KEEP_FRAME();
}

static FRAME void use_second(bool deletes)
{
    use("bravo", deletes);
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    int number = count == 3 ? atoi(arguments[2]) : 0;
    for (int i = 0; i < number; i++) {
        if (strcmp(arguments[1], "many") == 0) {
            char path[32];
            snprintf(path, sizeof path, "./%d.so", i);
            run(load(path), i == number - 1 ? 200 : 0);
        } else {
            use_first(strcmp(arguments[1], "delete") == 0);
            use_second(strcmp(arguments[1], "delete") == 0);
        }
    }
    return 0;
}
