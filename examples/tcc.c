/*
 * tcc FILE.c: compiles a C program into memory with libtcc, registers it, and runs its main().
 *
 *     cc examples/tcc.c $(pkg-config --cflags --libs jitlens) -ltcc -o tcc-example
 *
 * libtcc lists neither static functions nor sizes. It can also write an object file, which has
 * both, so the program is compiled twice: once to run, and once to describe.
 */
#include <jitlens.h>
#include <libtcc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static TCCState *compile(const char *path, int output_type)
{
    TCCState *state = tcc_new();
    /* The first function shows where the text section is. */
    if (!state || tcc_set_output_type(state, output_type) != 0 ||
        tcc_compile_string(state, "void start_of_text(void) {}") != 0 ||
        tcc_add_file(state, path) != 0)
        exit(1);
    return state;
}

/* The caller frees it. NULL on failure. */
static void *compile_to_object(const char *path, size_t *size)
{
    char name[] = "/tmp/tcc-object-XXXXXX";
    void *image = NULL;
    int descriptor = mkstemp(name);
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    TCCState *state = compile(path, TCC_OUTPUT_OBJ);
    FILE *file = tcc_output_file(state, name) == 0 ? fopen(name, "rb") : NULL;
    if (file && fseek(file, 0, SEEK_END) == 0) {
        *size = (size_t)ftell(file);
        rewind(file);
        image = malloc(*size);
        *size = image ? fread(image, 1, *size, file) : 0;
    }
    if (file)
        fclose(file);
    tcc_delete(state);
    unlink(name);
    return image;
}

/* Keeps the program's main() apart from ours. */
static const char *rename_symbol(void *context, const char *symbol, size_t offset)
{
    static char name[256];
    (void)context;
    snprintf(name, sizeof name, "tcc:%s", symbol);
    return offset == 0 ? NULL : name;
}

static void register_program(struct jitlens_agent *agent, const char *path, const void *text)
{
    struct jitlens_elf elf = {
        .struct_size = sizeof elf,
        .text = text,
        .module = path,
        .rename = rename_symbol,
        .flags = JITLENS_KEEPS_FRAME_POINTER,
    };
    void *image = compile_to_object(path, &elf.image_size);
    elf.image = image;
    if (jitlens_register_elf(agent, &elf) != JITLENS_OK)
        fprintf(stderr, "tcc: %s\n", jitlens_error());
    free(image);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: tcc FILE.c [ARGUMENT...]\n", stderr);
        return 2;
    }
    struct jitlens_agent *agent;
    if (jitlens_open(NULL, &agent) != JITLENS_OK)
        fprintf(stderr, "tcc: %s\n", jitlens_error());

    TCCState *state = compile(argv[1], TCC_OUTPUT_MEMORY);
#ifdef TCC_RELOCATE_AUTO
    int status = tcc_relocate(state, TCC_RELOCATE_AUTO);
#else
    int status = tcc_relocate(state);
#endif
    uintptr_t entry = status == 0 ? (uintptr_t)tcc_get_symbol(state, "main") : 0;
    if (!entry) {
        fprintf(stderr, "tcc: %s does not link, or has no main()\n", argv[1]);
        return 1;
    }
    if (jitlens_is_active(agent))
        register_program(agent, argv[1], tcc_get_symbol(state, "start_of_text"));

    status = ((int (*)(int, char **))entry)(argc - 1, argv + 1);
    jitlens_close(agent);
    tcc_delete(state);
    return status;
}
