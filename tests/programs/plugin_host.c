/*
 * plugin_host delete|overwrite ROUNDS: copies alpha and bravo in turn to plugin.so and runs that.
 * plugin_host unlisted ROUNDS: the same, but each file is deleted before it is mapped, and runs
 * until a line of input comes.
 * plugin_host many COUNT: loads the files 0.so and up, and runs the last.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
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

static void run_until_input(void *library)
{
    char newline = '\n';
    if (write(STDOUT_FILENO, &newline, 1) != 1)
        exit(1);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0)
        run(library, 5);
    if (read(STDIN_FILENO, &newline, 1) != 1)
        exit(1);
}

static void use(const char *source, const char *way)
{
    int from = open(source, O_RDONLY), to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0755);
    if (sendfile(to, from, NULL, 1 << 24) <= 0)
        exit(1);
    close(from);
    close(to);
    char path[32] = "./plugin.so";
    int held = open(path, O_RDONLY);
    bool is_unlisted = strcmp(way, "unlisted") == 0;
    if (is_unlisted) {
        unlink(path);
        snprintf(path, sizeof path, "/proc/self/fd/%d", held);
    }
    void *library = load(path);
    close(held);
    if (strcmp(way, "delete") == 0)
        unlink(path);
    if (is_unlisted)
        run_until_input(library);
    else
        run(library, 60);
    dlclose(library);
}

static FRAME void use_first(const char *way)
{
    use("alpha", way);
    KEEP_FRAME();
}

static FRAME void use_second(const char *way)
{
    use("bravo", way);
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
            use_first(arguments[1]);
            use_second(arguments[1]);
        }
    }
    return 0;
}
