#include "web/details.h"

#include <inttypes.h>

#include "profile/calls.h"
#include "support/must.h"

enum {
    MAX_CARRIED_INSTRUCTIONS = 300000, /* about 3 MB of a page */
    SELF_WORTH = 32 /* a sample in some code says more for it than a sample in a callee */
};

static void write_reason(const char *reason, struct jl_sink *sink)
{
    jl_sink_text(sink, "{\"reason\":");
    jl_sink_json_string(sink, reason);
    jl_sink_char(sink, '}');
}

void jl_write_source(struct jl_source_file source, struct jl_sink *sink)
{
    jl_sink_format(sink, "{\"hasChanged\":%s,\"%s\":", source.has_changed ? "true" : "false",
                   source.text ? "text" : "reason");
    if (source.text)
        jl_sink_json_bytes(sink, source.text, source.length);
    else
        jl_sink_json_string(sink, source.refusal);
    jl_sink_char(sink, '}');
}

static void write_instructions(const struct jl_disassembly *disassembly, uint64_t address,
                               struct jl_sink *sink)
{
    jl_sink_format(sink, "{\"address\":\"0x%" PRIx64 "\",\"instructions\":[", address);
    for (size_t i = 0; i < disassembly->instructions.count; i++) {
        const struct jl_listed_instruction *instruction = &disassembly->instructions.items[i];
        jl_sink_text(sink, i ? ",[" : "[");
        jl_sink_unsigned(sink, instruction->offset);
        jl_sink_char(sink, ',');
        jl_sink_json_string(sink, instruction->text);
        if (instruction->jump != JL_NO_JUMP)
            jl_sink_format(sink, ",%" PRIu32, instruction->jump);
        jl_sink_char(sink, ']');
    }
    jl_sink_text(sink, "]}");
}

size_t jl_write_disassembly(const struct jl_profile *profile, struct jl_disassembler *disassembler,
                            uint32_t code, struct jl_sink *sink)
{
    struct jl_disassembly disassembly;
    jl_disassemble(disassembler, code, &disassembly);
    size_t count = disassembly.instructions.count;
    if (count)
        write_instructions(&disassembly, profile->codes.items[code].address, sink);
    else
        write_reason(disassembly.refusal, sink);
    jl_disassembly_deinit(&disassembly);
    return count;
}

struct heat {
    uint32_t code;
    uint64_t score;
};

static int hottest_first(const void *left, const void *right)
{
    const struct heat *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->code < b->code ? -1 : a->code > b->code;
}

/* Every code, hottest first. Recursion inflates a total, which does no harm to an order. */
static struct heat *rank_codes(const struct jl_profile *profile)
{
    struct heat *heats = jl_must_alloc(profile->codes.count, sizeof *heats);
    uint64_t *totals = jl_must_alloc(profile->stacks.count, sizeof *totals);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        totals[sample->stack] += sample->count;
        heats[jl_stack_location(profile, sample->stack)->code].score +=
            SELF_WORTH * (uint64_t)sample->count;
    }
    for (uint32_t stack = (uint32_t)profile->stacks.count - 1; stack > 0; stack--) {
        totals[profile->stacks.items[stack].caller] += totals[stack];
        heats[jl_stack_location(profile, stack)->code].score += totals[stack];
    }
    free(totals);
    for (uint32_t code = 0; code < profile->codes.count; code++)
        heats[code].code = code;
    qsort(heats, profile->codes.count, sizeof *heats, hottest_first);
    return heats;
}

static void write_all_disassembly(const struct jl_profile *profile, struct jl_sink *sink)
{
    struct jl_disassembler *disassembler = jl_disassembler_create(profile);
    struct heat *heats = rank_codes(profile);
    size_t carried = 0;
    for (size_t i = 0; i < profile->codes.count && carried < MAX_CARRIED_INSTRUCTIONS; i++) {
        if (!heats[i].score)
            continue;
        jl_sink_format(sink, ",\"code/%" PRIu32 "\":", heats[i].code);
        carried += jl_write_disassembly(profile, disassembler, heats[i].code, sink);
    }
    free(heats);
    jl_disassembler_destroy(disassembler);
}

static void write_all_sources(const struct jl_profile *profile,
                              const struct jl_export_options *options, struct jl_sink *sink)
{
    for (uint32_t file = 1; options->source_text && file < profile->strings.count; file++) {
        struct jl_source_file source = jl_sources_read(options->context, file);
        if (source.text || source.has_changed) {
            jl_sink_format(sink, ",\"source/%" PRIu32 "\":", file);
            jl_write_source(source, sink);
        }
    }
}

void jl_write_all_details(const struct jl_profile *profile, const struct jl_export_options *options,
                          struct jl_sink *sink)
{
    /* These two answer for all that is not carried. */
    jl_sink_text(sink, "{\"source\":");
    write_reason("not in this page: export with --source-dir, or use 'jitlens view'", sink);
    jl_sink_text(sink, ",\"code\":");
    write_reason("left out to keep this page small: 'jitlens view' shows it", sink);
    write_all_sources(profile, options, sink);
    write_all_disassembly(profile, sink);
    jl_sink_char(sink, '}');
}
