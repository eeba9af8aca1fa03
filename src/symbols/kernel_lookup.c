#include "symbols/kernel_lookup.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "support/bpf_object.h"
#include "support/must.h"
#include "symbols/demangle.h"

extern const struct jl_bpf_bytes jl_kernel_lookup_object;

struct jl_kernel_lookup {
    struct bpf_object *object;
    int program, answer;
    struct jl_arena last_name;
    char text[];
};

struct jl_kernel_lookup *jl_kernel_lookup_create(void)
{
    struct jl_error ignored;
    struct bpf_object *object = jl_bpf_open(&jl_kernel_lookup_object, &ignored);
    if (!object || bpf_object__load(object) != 0) {
        bpf_object__close(object);
        return NULL;
    }
    const struct bpf_map *answer = bpf_object__find_map_by_name(object, "answer");
    struct jl_kernel_lookup *lookup =
        jl_must_alloc(1, sizeof *lookup + bpf_map__value_size(answer));
    lookup->object = object;
    lookup->program = bpf_program__fd(bpf_object__find_program_by_name(object, "describe"));
    lookup->answer = bpf_map__fd(answer);
    return lookup;
}

void jl_kernel_lookup_destroy(struct jl_kernel_lookup *lookup)
{
    if (!lookup)
        return;
    bpf_object__close(lookup->object);
    jl_arena_deinit(&lookup->last_name);
    free(lookup);
}

bool jl_kernel_lookup_find(struct jl_kernel_lookup *lookup, uint64_t address,
                           struct jl_symbol *symbol)
{
    struct bpf_test_run_opts run = {
        .sz = sizeof run, .ctx_in = &address, .ctx_size_in = sizeof address};
    if (bpf_prog_test_run_opts(lookup->program, &run) != 0 || run.retval != 0 ||
        bpf_map_lookup_elem(lookup->answer, &(uint32_t){0}, lookup->text) != 0)
        return false;
    /* "NAME+0xOFFSET/0xSIZE [MODULE]", or a bare address if no symbol covers it. */
    char *rest = strchr(lookup->text, '+');
    if (!rest)
        return false;
    *rest = '\0';
    uint64_t offset = strtoull(rest + 1, &rest, 16);
    uint32_t size = *rest == '/' ? (uint32_t)strtoul(rest + 1, NULL, 16) : 0;
    /* Start-up code has such an alias for what it calls, and the kernel may prefer it. */
    const char *name = lookup->text + (jl_starts_with(lookup->text, "__pi_") ? strlen("__pi_") : 0);
    jl_arena_deinit(&lookup->last_name);
    name = jl_readable_name(&lookup->last_name, name,
                            strstr(name, JL_COLD_SUFFIX) ? JL_COLD_SUFFIX : "");
    *symbol = (struct jl_symbol){address - offset, size, name};
    return size > 0;
}
