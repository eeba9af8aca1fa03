#include "lying_process.h"

#include <string.h>

#include "fuzz.h"
#include "support/clock.h"

enum action {
    LOOK_AGAIN = 1,
    SWEEP = 2,
    END_PROCESS = 4
};

static unsigned char *bytes_at(const struct lying_process *process, uint64_t address, size_t size)
{
    struct jl_piece memory = memory_of(process);
    return jl_piece_holds(&memory, address, size) ? process->bytes + (address - process->base)
                                                  : NULL;
}

bool read_lying_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct lying_process *process = context;
    const unsigned char *bytes = bytes_at(process, address, size);
    if (process->has_ended || !bytes)
        return false;
    memcpy(out, bytes, size);
    return true;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct lying_process *process = context;
    for (size_t i = 0; i < process->symbol_count; i++) {
        if (strcmp(process->symbols[i], name) == 0)
            return process->base + 8 * i;
    }
    return 0;
}

static void warn(void *context, const char *text)
{
    (void)context;
    fuzz_read_text(text);
}

struct jl_runtime_host lying_host(struct lying_process *process)
{
    return (struct jl_runtime_host){.context = process,
                                    .cpu = cpu_of(process),
                                    .read = read_lying_memory,
                                    .find_symbol = find_symbol,
                                    .warn = warn,
                                    .look_time = JL_SECOND};
}

void tell_lie(struct jl_runtime_host *host, struct lie lie, const struct jl_runtime_ops *ops,
              void *reader)
{
    struct lying_process *process = host->context;
    unsigned char *changed = bytes_at(process, lie.changed_address, sizeof lie.changed_value);
    if (changed)
        memcpy(changed, &lie.changed_value, sizeof lie.changed_value);
    process->has_ended |= lie.actions & END_PROCESS;
    host->look_time += lie.actions & LOOK_AGAIN ? process->look_pause : 0;
    host->sample_time = host->look_time - JL_MILLISECOND;
    if (lie.actions & SWEEP)
        ops->sweep(reader);
}
