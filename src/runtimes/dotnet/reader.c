#include "runtimes/dotnet/reader.h"

#include "runtimes/dotnet/code.h"
#include "runtimes/dotnet/osr.h"

struct clr_reader {
    struct jl_clr clr;
    struct jl_peek_cache cache;
    const struct jl_dotnet_cpu *cpu;
    enum jl_clr_reading reading;
    uint64_t look_time;
    struct jl_clr_codes *codes;
    struct jl_map osr_verdicts;
    const struct jl_clr_code
        *code; /* at the pc that was last owned; NULL for OSR by a map's name */
};

static void *attach(const struct jl_runtime_host *host)
{
    const struct jl_dotnet_cpu *cpu = jl_dotnet_cpu_for(host->cpu->arch);
    if (!cpu)
        return NULL;
    struct clr_reader *reader = jl_must_alloc(1, sizeof *reader);
    reader->clr = (struct jl_clr){host, &reader->cache};
    reader->cache.host = host;
    reader->cpu = cpu;
    reader->codes = jl_clr_codes_create(&reader->clr, cpu);
    return reader;
}

static void detach(void *state)
{
    struct clr_reader *reader = state;
    jl_clr_codes_destroy(reader->codes);
    jl_map_deinit(&reader->osr_verdicts);
    free(reader);
}

/* The descriptor's pointers are set only as the library is linked. */
static bool knows_layout(struct clr_reader *reader)
{
    const struct jl_runtime_host *host = reader->clr.host;
    if (reader->reading == JL_CLR_UNREADABLE && reader->look_time != host->look_time) {
        reader->look_time = host->look_time;
        reader->reading = jl_clr_read_layout(host, &reader->clr.layout);
    }
    return reader->reading == JL_CLR_READ;
}

static bool owns(void *state, struct jl_pc pc)
{
    struct clr_reader *reader = state;
    const struct jl_runtime_host *host = reader->clr.host;
    uint64_t address = jl_pc_for_lookup(pc);
    reader->code = knows_layout(reader) && !host->table_rule(host->context, address)
                       ? jl_clr_code_at(reader->codes, address)
                       : NULL;
    return reader->code || jl_dotnet_is_endless_osr(host, reader->cpu, &reader->osr_verdicts, pc);
}

/* Unwind data describes a prologue step by step, but no epilogue. */
static const struct jl_rule *rule_at(const struct clr_reader *reader, struct jl_pc pc,
                                     struct jl_rule *room)
{
    const struct jl_clr_code *code = reader->code;
    uint32_t offset = (uint32_t)(pc.address - code->bytes.address);
    if (reader->cpu->is_in_prologue(&code->unwind_data, offset))
        return reader->cpu->rule_from_unwind_data(&code->unwind_data, offset, room) ? room : NULL;
    if (!pc.is_return && reader->cpu->rule_in_epilogue(&code->bytes, pc.address, room))
        return room;
    return code->body_rule;
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    const struct clr_reader *reader = state;
    const struct jl_runtime_host *host = reader->clr.host;
    const struct jl_clr_code *code = reader->code;
    struct jl_pc pc = walk->registers.pc;
    if (!code)
        return reader->cpu->step_osr(host, walk, ending);
    jl_give_frame(output, code->serial,
                  code->bytes.size ? jl_pc_for_lookup(pc) - code->bytes.address : 0,
                  host->sample_time < code->doubtful_until ? JL_FRAME_DOUBTFUL : 0);
    output->hides_native = true;
    struct jl_rule room;
    const struct jl_rule *rule = code->bytes.size ? rule_at(reader, pc, &room) : NULL;
    if (rule)
        *ending = jl_walk_step(walk, rule);
    return rule != NULL;
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    return jl_clr_describe(((struct clr_reader *)state)->codes, object, position, description);
}

static void sweep(void *state)
{
    jl_clr_codes_sweep(((struct clr_reader *)state)->codes);
}

const struct jl_runtime_ops jl_dotnet_ops = {attach, detach, NULL, owns, unwind, symbolize, sweep};
