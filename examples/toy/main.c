/*
 * toy [-s SECONDS] FILE...: loads the files, and calls their function "run" over and over for that
 * much CPU time: half of it in baseline code and half in optimised code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "toy.h"

/* Native code for generated code to call. */
static uint64_t host_scramble(uint64_t x)
{
    for (int i = 0; i < 2000; i++)
        x ^= (x << 13 ^ x >> 7) + 1;
    return x;
}

static bool load_file(struct toy *toy, const char *path)
{
    static char source[1 << 16];
    char *full_path = realpath(path, NULL); /* profilers look for it from other directories */
    FILE *file = full_path ? fopen(full_path, "r") : NULL;
    bool is_loaded = false;
    if (file) {
        source[fread(source, 1, sizeof source - 1, file)] = '\0';
        fclose(file);
        is_loaded = toy_load(toy, full_path, source);
        if (!is_loaded)
            fprintf(stderr, "toy: %s\n", toy_error(toy));
    } else {
        perror(path);
    }
    free(full_path);
    return is_loaded;
}

static void run_tier(struct toy *toy, const char *tier, double seconds)
{
    toy_entry *run = toy_find(toy, "run");
    clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
    uint64_t result, calls = 0;
    do {
        result = run(1);
        calls++;
    } while (clock() < end);
    printf("%s: run(1) = %llu, called %llu times\n", tier, (unsigned long long)result,
           (unsigned long long)calls);
}

static bool run_files(struct toy *toy, char **paths, double seconds)
{
    toy_add_host_function(toy, "scramble", host_scramble);
    for (; *paths; paths++) {
        if (!load_file(toy, *paths))
            return false;
    }
    if (!toy_find(toy, "run")) {
        fputs("toy: there is no function 'run'\n", stderr);
        return false;
    }
    run_tier(toy, "baseline", seconds / 2);
    if (!toy_optimise(toy, NULL)) {
        fprintf(stderr, "toy: %s\n", toy_error(toy));
        return false;
    }
    run_tier(toy, "optimised", seconds / 2);
    return true;
}

int main(int argc, char **argv)
{
    bool has_seconds = argc > 2 && strcmp(argv[1], "-s") == 0;
    char **paths = argv + (has_seconds ? 3 : 1);
    if (!*paths) {
        fputs("usage: toy [-s SECONDS] FILE...\n", stderr);
        return 2;
    }
    struct jitlens_agent *agent;
    if (jitlens_open(NULL, &agent) != JITLENS_OK) {
        fprintf(stderr, "toy: %s\n", jitlens_error());
        return 1;
    }
    struct toy *toy = toy_create(agent);
    bool has_run = toy && run_files(toy, paths, has_seconds ? strtod(argv[2], NULL) : 1);
    toy_destroy(toy);
    jitlens_close(agent);
    return has_run ? 0 : 1;
}
